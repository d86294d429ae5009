#include "gateway/proxy/shard.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "gateway/proxy/request_parser.h"

namespace freshet::gateway {

Shard::Shard(RedisServer& server, const HandlerFactory& make_handlers)
    : upstream_(
          loop_, server,
          [this](const Login& revoked) {
            for (const auto& [client, owner] : clients_) {
              if (client->login() == &revoked) client->Close();
            }
          },
          [this] {
            for (const auto& [client, owner] : clients_) client->Tick();
          }) {
  handlers_ = make_handlers(*this);
  for (const auto& handler : handlers_) {
    for (OwnCommand& row : handler->Commands()) {
      const CommandInfo& info = upstream_.commands().Add(
          {.name = std::string(row.name), .role = Role::kOwn, .arity = row.arity});
      own_commands_[&info] = std::move(row.run);
    }
  }
  Tick();
  thread_ = std::thread([this] {
    pthread_setname_np(pthread_self(), "gateway");
    loop_.Run([this] {
      for (const auto& handler : handlers_) handler->EndTurn();
    });
  });
}

void Shard::Adopt(int fd, uint64_t id, const Tls* tls) {
  mailbox()->Post([this, fd, id, tls] {
    auto client = std::make_unique<Client>(*this, fd, id, tls);
    Client* const key = client.get();
    clients_.emplace(key, std::move(client));
  });
}

void Shard::Read(KeyRead read) {
  EventLoop::Relay(mailbox(), [this, read = std::move(read)]() mutable {
    if (spare_own_calls_.empty()) spare_own_calls_.push_back(&own_calls_.emplace_back(*this));
    OwnCall& call = *spare_own_calls_.back();
    spare_own_calls_.pop_back();
    call.Start(std::move(read));
  });
}

void Shard::Stop() {
  if (!thread_.joinable()) return;
  mailbox()->Post([this] { loop_.Stop(); });
  thread_.join();
}

void Shard::Send(std::string_view command, OnReply done) {
  upstream_.own().shared().Send(command, std::move(done));
}

void Shard::SendRead(std::string_view command, OnReply done) {
  upstream_.own().shared().Send(command, std::move(done), true);
}

void Shard::SendToPrimaries(std::string_view command, OnReply done) {
  upstream_.own().shared().SendToPrimaries(
      [command](std::string_view) { return std::string(command); }, std::move(done));
}

StoredCommand Shard::MakeCommand(std::initializer_list<std::string_view> words) {
  std::string wire;
  resp::AppendCommand(wire, words);
  return Describe(wire, upstream_.own().identity().db);
}

StoredCommand Shard::Describe(std::string_view wire, int db) {
  Command command{.db = db};
  size_t size = 0;
  RequestParser().Parse(wire, command, size);
  upstream_.commands().Describe(command);
  return StoredCommand(command);
}

void Shard::Retire(Client& client) { loop_.Retire(std::move(clients_.extract(&client).mapped())); }

void Shard::Foresee(std::span<const Command> commands) const {
  for (const auto& handler : handlers_) handler->Foresee(commands);
}

bool Shard::Concerns(const Command& command) const {
  if (command.keys.empty() && !command.info->whole_database) return false;
  return std::ranges::any_of(handlers_,
                             [&](const auto& handler) { return handler->Concerns(command); });
}

bool Shard::Offer(Request& request, size_t& next) {
  while (next < handlers_.size()) {
    if (handlers_[next++]->Take(request)) return true;
  }
  return false;
}

void Shard::RunOwnCommand(Request& request) { own_commands_.at(request.command().info)(request); }

const Command& Shard::ReadOnlyForm(const Command& script) {
  std::string wire;
  resp::AppendHead(wire, '*', static_cast<int64_t>(script.args.size()));
  resp::AppendBulk(wire, script.info->name + "_ro");
  for (size_t i = 1; i < script.args.size(); ++i) resp::AppendBulk(wire, script.args[i]);
  read_only_form_ = Describe(wire, script.db);
  return *read_only_form_;
}

Call& Shard::SpareCall() {
  if (offered_ != nullptr) return *offered_;
  if (spare_calls_.empty()) spare_calls_.push_back(&calls_.emplace_back(*this));
  offered_ = spare_calls_.back();
  spare_calls_.pop_back();
  return *offered_;
}

void Shard::Tick() {
  for (const auto& [client, owner] : clients_) client->Tick();
  scratch_commands_[0] = {};  // It alone can have grown large.
  After(std::chrono::seconds(1), [this] { Tick(); });
}

}  // namespace freshet::gateway
