#include "gateway/proxy/access.h"

#include <fmt/core.h>

#include <utility>

#include "redis/resp.h"

namespace freshet::gateway {
namespace {

constexpr uint64_t kListsPerVerdict = 20;

}  // namespace

Access::Access(EventLoop& loop, Link& control, std::string own_user,
               const std::atomic<uint64_t>& edits)
    : loop_(loop), control_(control), own_user_(std::move(own_user)), edits_(edits) {}

std::shared_ptr<Access::User> Access::Find(const std::string& name) {
  std::shared_ptr<User>& user = users_[name];
  if (!user) user = std::make_shared<User>(User{.name = name});
  return user;
}

bool Access::Accepts(const Identity& identity) const {
  const auto found = users_.find(identity.user.value_or("default"));
  if (found == users_.end()) return false;
  const AclUser& acl = found->second->acl;
  return identity.user ? acl.Accepts(identity.password) : acl.Accepts(std::nullopt);
}

bool Access::Current() const {
  return listed_edits_ == edits_.load() && (!reachable_ || loop_.now() - listed_at_ < kMaxAge);
}

void Access::Refresh() {
  if (std::exchange(refreshing_, true)) return;
  std::string command;
  resp::AppendCommand(command, {"ACL", "LIST"});
  control_.Send(command, [this, at = loop_.now(), edits = edits_.load()](std::string_view reply) {
    refreshing_ = false;
    reachable_ = !IsUnavailable(reply);
    if (!reachable_) return;
    listed_at_ = at;
    listed_edits_ = edits;
    OnUsers(reply);
  });
}

void Access::OnUsers(std::string_view reply) {
  constexpr std::string_view kLead = "user ";
  std::map<std::string_view, std::string_view> listed;
  for (resp::Cursor lines(reply); !lines.done();) {
    const std::string_view line = lines.Next().text;
    const size_t end = line.find(' ', kLead.size());
    if (!line.starts_with(kLead) || end == line.npos) continue;
    const std::string_view name = line.substr(kLead.size(), end - kLead.size());
    listed[name] = line.substr(end + 1);
    Find(std::string(name));
  }
  // A rule that came and went between two lists may have left a verdict behind.
  const bool forget = ++lists_ % kListsPerVerdict == 0;
  std::erase_if(users_, [&](const auto& entry) {
    if (forget) entry.second->acl.SetRules({});
    const std::string_view rules = listed[entry.second->name];
    entry.second->acl.SetRules(rules);
    return rules.empty() && entry.second.use_count() == 1;
  });
}

bool Access::Permitted(User& user, const Command& command) {
  // A command must not overtake one that is waiting for its verdict.
  if (!questions_.empty() || !Current()) return false;
  const auto verdict = user.acl.Verdict(command);
  return verdict && verdict->empty();
}

void Access::Authorize(const std::shared_ptr<User>& user, const Command& command, OnReply done) {
  const bool current = Current();
  std::optional<std::string> known;
  if (current) known = user->acl.Verdict(command);
  if (current && !known && !reachable_ && user->acl.Grants(command)) known = "";
  if (known && questions_.empty()) {
    done(*known);
    return;
  }
  questions_.Push({.user = user, .command = &command, .done = std::move(done), .verdict = known});
  if (known) return;
  if (!current) Refresh();
  Ask(delivered_ + questions_.size() - 1);
}

void Access::Ask(uint64_t number) {
  const Question& asked = questions_[number - delivered_];
  std::string dry_run;
  resp::AppendHead(dry_run, '*', static_cast<int64_t>(asked.command->args.size()) + 3);
  for (const std::string_view word : {"ACL", "DRYRUN"}) resp::AppendBulk(dry_run, word);
  resp::AppendBulk(dry_run, asked.user->name);
  // No ACL looks at a value, and one that is too large for Redis would cost the connection.
  for (const std::string_view arg : asked.command->args) {
    resp::AppendBulk(dry_run, arg.substr(0, size_t{64} << 10));
  }
  control_.Send(dry_run, [this, number](std::string_view reply) {
    Question& question = questions_[number - delivered_];
    question.verdict = VerdictOf(question, reply);
    Deliver();
  });
}

std::string Access::VerdictOf(const Question& question, std::string_view reply) const {
  AclUser& acl = question.user->acl;
  if (IsUnavailable(reply)) {
    if (listed_edits_ != edits_.load()) return std::string(kNotSent);
    if (acl.Grants(*question.command)) return {};
    return std::string(acl.Verdict(*question.command).value_or(kNotSent));
  }
  const std::string_view text = resp::Cursor(reply).Next().text;
  std::string verdict;
  if (reply.starts_with("-NOPERM") || reply.starts_with("-ERR unknown")) {
    // Whatever Freshet does for a client that is the same user, that client could do itself.
    if (question.user->name != own_user_) {
      return ErrorReply(fmt::format(
          "NOPERM Freshet cannot check this user's permissions. Allow it to: ACL SETUSER {} "
          "+acl|dryrun +acl|list",
          own_user_));
    }
  } else if (IsError(reply)) {
    return ErrorReply(text.starts_with("ERR User") ? "NOPERM this user no longer exists" : text);
  } else if (reply != kOk) {
    verdict = ErrorReply(fmt::format("NOPERM {}", text));
  }
  acl.Remember(*question.command, verdict);
  return verdict;
}

void Access::Deliver() {
  while (!questions_.empty() && questions_[0].verdict) {
    const Question question = questions_.Pop();
    ++delivered_;
    question.done(question.verdict.value_or(std::string(kNotSent)));
  }
}

}  // namespace freshet::gateway
