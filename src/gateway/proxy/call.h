#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/proxy/reply_queue.h"

namespace freshet::gateway {

class Client;
class Shard;

// A client's command as handlers see it. The shard reuses calls, and so their memory.
class Call final : public Request {
 public:
  explicit Call(Shard& shard) : shard_(shard) {}

  void Prepare(Client& client, const Command& command, std::vector<StoredCommand> block);
  // Offers the command to the handlers that have not seen it. False if none takes it.
  bool Offer();

  const Command& command() const override { return *command_; }
  std::span<const StoredCommand> block() const override { return block_; }
  Session& session() override;
  bool abandoned() const override;
  std::string* FinishInPlace() override;
  bool Begin(Lane lane) override;
  bool Permitted(const Command& command) override;
  void Authorize(const Command& command, OnReply done) override;
  void Forward(OnReply done) override { Send(std::move(done), false); }
  void ForwardRead(OnReply done) override { Send(std::move(done), true); }
  void Follow(const Command& read, OnReply done) override;
  void Finish(std::string_view reply) override;
  void FinishFromAnyThread(std::string reply) override;
  void Continue(Task finished) override;

 private:
  void Send(OnReply done, bool impatient);

  Shard& shard_;
  Client* client_ = nullptr;
  const Command* command_ = nullptr;
  StoredCommand stored_;
  std::vector<StoredCommand> block_;
  ReplyQueue::Ticket ticket_ = 0;
  std::vector<Task> on_finished_;
  size_t next_handler_ = 0;
  bool begun_ = false;
};

}  // namespace freshet::gateway
