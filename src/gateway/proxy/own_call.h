#pragma once

#include <span>
#include <string>
#include <string_view>

#include "gateway/proxy/handler.h"
#include "gateway/proxy/key_read.h"

namespace freshet::gateway {

class Shard;

// A KeyRead as handlers see it: the one command of a client that has no connection, so that it
// waits for no other, and that may do whatever Freshet may. The shard reuses these, as it does
// Calls.
class OwnCall final : public Request {
 public:
  explicit OwnCall(Shard& shard) : shard_(shard) {}

  void Start(KeyRead read);

  const Command& command() const override { return command_; }
  std::span<const StoredCommand> block() const override { return {}; }
  Session& session() override { return session_; }
  bool abandoned() const override { return false; }
  std::string* FinishInPlace() override { return nullptr; }
  bool Begin(Lane /*lane*/) override { return true; }
  bool Permitted(const Command& /*command*/) override { return true; }
  void Authorize(const Command& /*command*/, OnReply done) override { done({}); }
  void Forward(OnReply done) override { ForwardRead(std::move(done)); }
  void ForwardRead(OnReply done) override { Follow(command_, std::move(done)); }
  void Follow(const Command& read, OnReply done) override;
  void Finish(std::string_view reply) override;
  void FinishFromAnyThread(std::string reply) override;
  void Continue(Task finished) override;

 private:
  Shard& shard_;
  std::string wire_;
  Command command_;
  Session session_;
  OnReply done_;
  size_t next_handler_ = 0;
};

}  // namespace freshet::gateway
