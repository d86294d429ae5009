#include "gateway/proxy/upstream.h"

#include <utility>

#include "core/log.h"
#include "core/source.h"
#include "core/text.h"

namespace freshet::gateway {
namespace {

constexpr std::chrono::milliseconds kUpstreamTick{250};
constexpr std::chrono::seconds kControlPatience{1};
constexpr uint64_t kTicksPerRefresh = 2;
constexpr uint64_t kTicksPerSweep = 40;
constexpr std::string_view kWrongPassword =
    "-WRONGPASS invalid username-password pair or user is disabled.\r\n";
constexpr std::string_view kResetReply = "+RESET\r\n";
constexpr std::string_view kResetCommand = "*1\r\n$5\r\nRESET\r\n";

}  // namespace

Upstream::Upstream(EventLoop& loop, RedisServer& server,
                   std::function<void(const Login&)> on_revoked, Task on_new_primary)
    : loop_(loop),
      server_(server),
      on_revoked_(std::move(on_revoked)),
      on_new_primary_(std::move(on_new_primary)),
      nodes_(server),
      control_(around_, control_hooks_, OwnIdentity()),
      stage_(around_, stage_hooks_, std::nullopt),
      access_(loop, control_, OwnIdentity().user.value_or("default"), server.acl_edits),
      own_(around_, OwnIdentity(), nullptr) {
  control_hooks_.on_loss = [this](const Link::Loss& loss) { OnControlLoss(loss); };
  stage_hooks_.take_push = [this](std::string_view frame) {
    if (frame != kResetReply) rehearsed_.emplace_back(frame);
    return frame != kResetReply;
  };
  own_.shared().on_loss = [this](const Link::Loss&) { ++connections_lost_; };
  loop_.After({}, [this] { Tick(); });
}

Identity Upstream::OwnIdentity() const {
  const Endpoint& endpoint = server_.endpoint;
  return {.user = endpoint.user.empty() ? std::nullopt : std::optional(endpoint.user),
          .password = endpoint.password,
          .db = ParseNumber<int>(endpoint.database).value_or(0),
          .own = true,
          .password_file = endpoint.password_file};
}

std::shared_ptr<Login> Upstream::Find(const Identity& identity) {
  std::shared_ptr<Login>& login = logins_[identity];
  if (login) return login;
  login =
      std::make_shared<Login>(around_, identity, access_.Find(identity.user.value_or("default")));
  login->shared().on_loss = [this, lost = login.get()](const Link::Loss& loss) {
    ++connections_lost_;
    if (!loss.refusal.empty()) on_revoked_(*lost);
  };
  return login;
}

void Upstream::Rehearse(const std::optional<Identity>& identity, std::string_view command,
                        OnReply done) {
  if (!commands_.loaded()) {
    awaiting_commands_.emplace_back([this, identity, command = std::string(command), done] {
      if (commands_.loaded()) {
        Rehearse(identity, command, done);
      } else {
        done(kNotSent);
      }
    });
    LoadCommands();
    return;
  }
  // The first RESET picks up a change to the default user. The last keeps the connection from being
  // killed along with the user that it ran as. They are also all that is counted as a reply here:
  // from 7.2 on, Redis does not answer a failed login while it has other replies to send.
  stage_.Send(kResetCommand, [this](std::string_view) { rehearsed_.clear(); });
  const std::string script =
      fmt::format("{}{}{}", identity ? identity->Hello() : "", command, kResetCommand);
  stage_.Send(script,
              [this, logs_in = identity.has_value(), done = std::move(done)](std::string_view end) {
                const std::vector<std::string> replies = std::exchange(rehearsed_, {});
                if (end != kResetReply) {
                  done(kNotSent);
                } else if (logs_in) {
                  done(replies.size() == 2 && !IsError(replies[0]) ? replies[1] : "");
                } else {
                  done(replies.size() == 1 ? replies[0] : kWrongPassword);
                }
              });
}

std::string Upstream::Greeting(int protocol) const {
  resp::Cursor fields(greeting_);
  const int64_t count = fields.Next().number;
  std::string reply;
  resp::AppendHead(reply, protocol == 3 ? '%' : '*', protocol == 3 ? count / 2 : count);
  while (!fields.done()) {
    const std::string_view name = fields.Next().text;
    const std::string_view value = fields.NextElement();
    resp::AppendBulk(reply, name);
    if (name == "proto" || name == "id") {
      resp::AppendHead(reply, ':', name == "id" ? 0 : protocol);
    } else if (name == "modules" && protocol == 3) {
      resp::Cursor modules(value);
      resp::AppendHead(reply, '*', modules.Next().number);
      while (!modules.done()) {
        const std::string_view module = modules.NextElement();
        const resp::Token head = resp::Cursor(module).Next();
        resp::AppendHead(reply, '%', head.number / 2);
        reply.append(module.substr(head.wire_bytes));
      }
    } else {
      reply.append(value);
    }
  }
  return reply;
}

void Upstream::LoadCommands() {
  if (std::exchange(loading_commands_, true)) return;
  control_.Send("*1\r\n$5\r\nHELLO\r\n", [this](std::string_view reply) {
    if (!IsError(reply)) greeting_ = AsStandalone(reply);
  });
  access_.Refresh();
  control_.Send("*1\r\n$7\r\nCOMMAND\r\n", [this](std::string_view reply) {
    loading_commands_ = false;
    commands_current_ = !IsError(reply);
    if (commands_current_) {
      commands_.Load(reply);
      complained_ = false;
      // So that there is an answer for those who first come while Redis is down.
      protected_mode_.Screen([](std::string_view) {});
    } else if (!IsUnavailable(reply) && !std::exchange(complained_, true)) {
      log::Failure("the gateway may not list Redis's commands\n  fix: ACL SETUSER <user> +command");
    }
    for (const Task& task : std::exchange(awaiting_commands_, {})) task();
  });
}

void Upstream::OnControlLoss(const Link::Loss& loss) {
  ++connections_lost_;
  commands_current_ = false;
  if (!loss.refusal.empty() && !std::exchange(complained_, true)) {
    log::Failure(
        "Redis refused the gateway's own login\n"
        "  fix: give the right user and password: redis://user:password@host:port");
  }
}

void Upstream::FollowNodes() {
  nodes_.Sync();
  if (std::exchange(seen_changes_, nodes_.changes()) == nodes_.changes()) return;
  own_.DropSpares();
  for (const auto& [identity, login] : logins_) login->DropSpares();
  on_new_primary_();
}

// All links leave an old primary in the same turn, so that no stamp vouches for another's values.
void Upstream::Tick() {
  ++ticks_;
  FollowNodes();
  control_.CheckSilence(kControlPatience);
  stage_.CheckSilence(access_.reachable() ? kPeerTimeout : kControlPatience);
  own_.shared().CheckSilence(kPeerTimeout);
  if (!access_.reachable()) own_.shared().GiveUp();
  if (!commands_current_) LoadCommands();
  if (ticks_ % kTicksPerRefresh == 0) access_.Refresh();

  const bool sweep = ticks_ % kTicksPerSweep == 0;
  if (sweep) own_.DropUnusedSpares();
  for (auto entry = logins_.begin(); entry != logins_.end();) {
    Login& login = *entry->second;
    const bool used = entry->second.use_count() > 1;
    // Redis closes the connections of a user that is deleted. Logging in again tells that from a
    // restart, also for clients that are served without Redis.
    if (used) login.shared().Open();
    login.shared().CheckSilence(std::nullopt);
    if (!access_.reachable()) login.shared().GiveUp();
    if (sweep) login.DropUnusedSpares();
    if (sweep && !used) {
      // Its links may have events in this turn, so they are closed now and destroyed later.
      login.DropSpares();
      login.shared().Close();
      loop_.mailbox()->Post([unused = entry->second] {});
      entry = logins_.erase(entry);
    } else {
      ++entry;
    }
  }
  loop_.After(kUpstreamTick, [this] { Tick(); });
}

}  // namespace freshet::gateway
