#include <algorithm>
#include <utility>

#include "core/text.h"
#include "gateway/proxy/client.h"
#include "gateway/proxy/shard.h"

namespace freshet::gateway {
namespace {

// What Redis takes from a connection that has not logged in. For more, it closes the connection.
constexpr size_t kMaxLoginArguments = 10;
constexpr size_t kMaxLoginBytes = 16384;

constexpr std::string_view kNoAuth = "-NOAUTH Authentication required.\r\n";

// Where the option `word` is among the arguments of HELLO; 0 if it is not.
size_t HelloOption(const Command& hello, std::string_view word) {
  size_t found = 0;
  for (size_t at = 2; at < hello.args.size();) {
    const size_t values = IsWord(hello.args[at], "auth") ? 2 : 1;
    if (at + values < hello.args.size() && IsWord(hello.args[at], word)) found = at;
    at += values + 1;
  }
  return found;
}

bool LogsIn(const Command& command) {
  return command.info->role == Role::kAuth ||
         (command.info->role == Role::kHello && HelloOption(command, "auth") != 0);
}

// What `identity` becomes if Redis accepts `command`.
Identity After(const Command& command, Identity identity) {
  const auto& args = command.args;
  if (command.info->role == Role::kAuth) {
    identity.user = args.size() > 2 ? args[1] : "default";
    identity.password = args.back();
  } else if (command.info->role == Role::kSelect) {
    identity.db = ParseNumber<int>(args[1]).value_or(-1);
  } else if (command.info->role == Role::kHello && args.size() > 1) {
    identity.protocol = ParseNumber<int>(args[1]).value_or(0);
    if (const size_t auth = HelloOption(command, "auth")) {
      identity.user = args[auth + 1];
      identity.password = args[auth + 2];
    }
  }
  return identity;
}

}  // namespace

// Nothing that the client has sent is looked at before this has let it in.
void Client::Screen() {
  stalled_ = draining_ = true;
  ++unfinished_;
  shard_.upstream().protected_mode().Screen([this](std::string_view refusal) {
    stranger_ = !refusal.empty();
    if (stranger_) Dismiss(refusal);
    Settle();
  });
}

// Asks Redis whether it lets a client in without AUTH. A link that was let in earlier is no proof.
void Client::Admit() {
  if (!Enter(Lane::kAlone)) return;
  ++unfinished_;
  draining_ = true;
  const auto decide = [this](std::string_view reply) {
    Upstream& upstream = shard_.upstream();
    if (IsUnavailable(reply) ? upstream.access().Accepts({}) : !IsError(reply)) {
      login_ = upstream.Find({});
    } else {
      refusal_ = reply.starts_with("-NOAUTH") ? kNoAuth : kNotSent;
    }
    Settle();
  };
  if (!shard_.redis_reachable() && shard_.upstream().access().Accepts({})) {
    decide(kNotSent);
  } else {
    shard_.upstream().Rehearse(std::nullopt, "*1\r\n$5\r\nHELLO\r\n", decide);
  }
}

bool Client::Change(const Command& command) {
  if (!Enter(Lane::kAlone)) return false;
  if (command.args.size() > kMaxLoginArguments || command.wire.size() > kMaxLoginBytes) {
    return Answer("-ERR syntax error\r\n");
  }
  const auto stored = std::make_shared<StoredCommand>(command);
  const auto done = [this, stored, ticket = Begin()](std::string_view reply) {
    OnChanged(**stored, ticket, reply);
  };
  if (own_) {
    own_->lender = nullptr;
    link().Send(command.wire, done);
  } else if (!shard_.redis_reachable() && AcceptsWithoutRedis(command)) {
    done(kNotSent);
  } else {
    const bool as_self = login_ && !LogsIn(command);
    shard_.upstream().Rehearse(as_self ? std::optional(identity()) : std::nullopt, command.wire,
                               done);
  }
  return true;
}

void Client::OnChanged(const Command& command, Ticket ticket, std::string_view reply) {
  if (reply.empty()) Close();
  if (IsUnavailable(reply) && !own_) reply = AcceptsWithoutRedis(command) ? kOk : kNotSent;
  if (reply.empty() || IsError(reply)) {
    Finish(ticket, reply);
    return;
  }
  Apply(command);
  if (command.info->role == Role::kHello && !own_) {
    Finish(ticket, shard_.upstream().Greeting(session_.protocol));
  } else {
    Finish(ticket, reply);
  }
}

// Lets clients connect while Redis is down, so that they can read mapped keys from the database.
// Redis judges the identity as soon as it is back, and the client is closed if it refuses.
bool Client::AcceptsWithoutRedis(const Command& command) const {
  const Identity wanted = After(command, identity());
  if (wanted.db < 0 || (wanted.protocol != 2 && wanted.protocol != 3)) return false;
  return (login_ && !LogsIn(command)) || shard_.upstream().access().Accepts(wanted);
}

void Client::Apply(const Command& command) {
  login_ = shard_.upstream().Find(After(command, identity()));
  session_.protocol = login_->identity().protocol;
  refusal_.clear();
  if (command.info->role == Role::kLabel) {
    labels_[command.is("client|setname") ? "name" : Lower(command.args[2])] = command.wire;
  } else if (command.info->role == Role::kHello) {
    if (const size_t name = HelloOption(command, "setname")) {
      resp::AppendCommand(labels_["name"] = "", {"CLIENT", "SETNAME", command.args[name + 1]});
    }
  }
}

// Replies are dropped here and not by Redis, so that each command still has one to wait for.
bool Client::SetReplyMode(const Command& command) {
  if (listening()) return Pass(command);
  const std::string_view mode = command.args[2];
  if (IsWord(mode, "on")) {
    reply_mode_ = ReplyMode::kOn;
    return Answer(kOk);
  }
  if (IsWord(mode, "off")) {
    reply_mode_ = ReplyMode::kOff;
  } else if (!IsWord(mode, "skip")) {
    return Answer("-ERR syntax error\r\n");
  } else if (reply_mode_ != ReplyMode::kOff) {
    reply_mode_ = ReplyMode::kSkip;
  }
  return true;
}

bool Client::Track(const Command& command) {
  if (!Pin() || !Enter(Lane::kAlone)) return false;
  Send(command, [this, on = IsWord(command.args[2], "on")] { session_.tracking = on; });
  return true;
}

bool Client::Subscribe(const Command& command) {
  // A subscriber is long-lived, and operators look for it by name.
  if (!(labels_.empty() ? Borrow() : Pin() && Enter(Lane::kAlone))) return false;
  if (command.info->role == Role::kMonitor) {
    // Redis does not answer a second MONITOR.
    if (own_->subscriptions.monitoring()) return true;
    Send(command, [this] {
      if (own_) own_->subscriptions.StartMonitoring();
    });
  } else {
    own_->subscriptions.Expect(command);
    Send(command);
  }
  return true;
}

bool Client::Reset() {
  if (!Enter(Lane::kAlone)) return false;
  if (const std::unique_ptr<OwnLink> own = std::move(own_)) {
    Discard(shard_.loop(), std::move(own->link));
  }
  transaction_ = nullptr;
  login_ = nullptr;
  labels_.clear();
  session_ = {.id = session_.id};
  reply_mode_ = ReplyMode::kOn;
  return Answer("+RESET\r\n");
}

}  // namespace freshet::gateway
