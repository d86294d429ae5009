#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <deque>
#include <memory>
#include <thread>
#include <vector>

#include "gateway/proxy/call.h"
#include "gateway/proxy/client.h"
#include "gateway/proxy/event_loop.h"
#include "gateway/proxy/handler.h"
#include "gateway/proxy/own_call.h"
#include "gateway/proxy/upstream.h"

namespace freshet::gateway {

// One thread of the proxy, with its clients, its connections to Redis and its handlers.
class Shard final : public Worker {
 public:
  Shard(RedisServer& server, const HandlerFactory& make_handlers);
  ~Shard() override { Stop(); }

  // These three are for other threads. Adopt() takes over a client's socket; `tls`, if there is
  // one, must outlive the shard.
  void Adopt(int fd, uint64_t id, const Tls* tls);
  void Read(KeyRead read);
  void Stop();

  void Send(std::string_view command, OnReply done) override;
  void SendRead(std::string_view command, OnReply done) override;
  void SendToPrimaries(std::string_view command, OnReply done) override;
  const Nodes& nodes() const override { return upstream_.nodes(); }
  StoredCommand MakeCommand(std::initializer_list<std::string_view> words) override;
  bool redis_reachable() const override { return upstream_.access().reachable(); }
  uint64_t connections_lost() const override { return upstream_.connections_lost(); }
  Clock::time_point now() const override { return loop_.now(); }
  void After(Clock::duration delay, Task task) override { loop_.After(delay, std::move(task)); }
  const std::shared_ptr<Mailbox>& mailbox() const override { return loop_.mailbox(); }

  // The rest is for clients and their calls.
  EventLoop& loop() { return loop_; }
  Upstream& upstream() { return upstream_; }
  std::span<Command> scratch_commands() { return scratch_commands_; }
  void Retire(Client& client);

  void Foresee(std::span<const Command> commands) const;
  bool Concerns(const Command& command) const;
  // Offers the request to the handlers from `next` on, and moves that along. False if none takes
  // it.
  bool Offer(Request& request, size_t& next);
  void RunOwnCommand(Request& request);
  // EVAL_RO for EVAL, and so on. Valid until the next call.
  const Command& ReadOnlyForm(const Command& script);

  // Most commands are offered and not taken, so a call stays spare until it is begun.
  Call& SpareCall();
  void TakeSpareCall() { offered_ = nullptr; }
  void ReturnCall(Call& call) { spare_calls_.push_back(&call); }
  void ReturnCall(OwnCall& call) { spare_own_calls_.push_back(&call); }

 private:
  StoredCommand Describe(std::string_view wire, int db);
  void Tick();

  EventLoop loop_;
  Upstream upstream_;
  absl::flat_hash_map<Client*, std::unique_ptr<Client>> clients_;
  std::deque<Call> calls_;
  std::vector<Call*> spare_calls_;
  Call* offered_ = nullptr;
  std::deque<OwnCall> own_calls_;
  std::vector<OwnCall*> spare_own_calls_;
  std::array<Command, 32> scratch_commands_;
  StoredCommand read_only_form_;
  std::vector<std::unique_ptr<Handler>> handlers_;
  absl::flat_hash_map<const CommandInfo*, std::function<void(Request&)>> own_commands_;
  std::thread thread_;
};

}  // namespace freshet::gateway
