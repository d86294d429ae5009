#include "gateway/proxy/acl_user.h"

#include <algorithm>
#include <utility>

#include "core/text.h"
#include "redis/resp.h"

namespace freshet::gateway {
namespace {

constexpr size_t kMaxVerdictBytes = size_t{4} << 20;

}  // namespace

void AclUser::SetRules(std::string_view rules) {
  if (!rules.empty() && rules == rules_) return;
  *this = {};
  rules_ = rules;
  for (const std::string_view rule : Split(rules, ' ')) {
    // Selectors come last, and only add to what the rules before them allow.
    if (rule.starts_with('(')) {
      plain_ = false;
      break;
    }
    AddRule(rule);
  }
}

void AclUser::AddRule(std::string_view rule) {
  if (rule == "on") {
    enabled_ = true;
  } else if (rule == "nopass") {
    any_password_ = true;
  } else if (rule.starts_with('#')) {
    password_hashes_.emplace_back(rule.substr(1));
  } else if (rule.starts_with('~') || rule.starts_with("%R")) {
    const std::string_view pattern = rule.substr(rule.find('~') + 1);
    if (pattern.ends_with('*') && pattern.find_first_of("*?[\\") == pattern.size() - 1) {
      readable_.push_back({.text = std::string(pattern.substr(0, pattern.size() - 1)),
                           .writable = !rule.starts_with("%R~")});
    }
  } else if (rule.starts_with('+') || rule.starts_with('-')) {
    command_rules_.emplace_back(rule);
    all_commands_ = rule == "+@all" || (all_commands_ && rule.starts_with('+'));
    // `+get|x` allows GET of the key x alone.
    if (rule.starts_with('+') && rule.find('|') != rule.npos) {
      first_argument_rules_.emplace_back(rule.substr(1, rule.find('|') - 1));
    }
  }
}

bool AclUser::Accepts(std::optional<std::string_view> password) const {
  if (!enabled_ || any_password_) return enabled_;
  return password &&
         std::ranges::find(password_hashes_, Sha256Hex(*password)) != password_hashes_.end();
}

bool AclUser::Covers(const Command& command, const KeyArg& key) const {
  return std::ranges::any_of(readable_, [&](const Prefix& prefix) {
    return (prefix.writable || !key.written) && command.args[key.index].starts_with(prefix.text);
  });
}

bool AclUser::Grants(const Command& command) const {
  const CommandInfo& info = *command.info;
  bool allowed = false;
  for (const std::string_view rule : command_rules_) {
    const std::string_view subject = rule.substr(1);
    const bool applies = subject == "@all" || subject == info.name ||
                         subject == std::string_view(info.name).substr(0, info.name.find('|')) ||
                         std::ranges::count(info.categories, subject) > 0;
    if (applies) allowed = rule[0] == '+';
  }
  return allowed &&
         std::ranges::all_of(command.keys, [&](const KeyArg& key) { return Covers(command, key); });
}

void AclUser::Phrase(const Command& command) {
  const bool by_name_and_keys =
      plain_ &&
      std::ranges::find(first_argument_rules_, command.info->name) == first_argument_rules_.end();
  question_ = command.info->name;
  for (const KeyArg& key : command.keys) {
    if (by_name_and_keys && Covers(command, key)) continue;
    if (command.info->variable_access || command.info->script) {
      question_ = command.wire;
      return;
    }
    resp::AppendHead(question_, ' ', key.index);
    resp::AppendBulk(question_, command.args[key.index]);
  }
  if (!by_name_and_keys && command.args.size() > 1) resp::AppendBulk(question_, command.args[1]);
}

std::optional<std::string_view> AclUser::Verdict(const Command& command) {
  const auto covered = [&](const KeyArg& key) { return Covers(command, key); };
  if (all_commands_ && std::ranges::all_of(command.keys, covered)) return std::string_view();
  Phrase(command);
  const auto found = verdicts_.find(question_);
  if (found == verdicts_.end()) return std::nullopt;
  return found->second;
}

void AclUser::Remember(const Command& command, std::string verdict) {
  Phrase(command);
  const size_t bytes = question_.size() + verdict.size() + (2 * sizeof(std::string));
  if (bytes > kMaxVerdictBytes) return;
  verdict_bytes_ += bytes;
  if (verdict_bytes_ > kMaxVerdictBytes) {
    verdicts_.clear();
    verdict_bytes_ = bytes;
  }
  verdicts_[question_] = std::move(verdict);
}

}  // namespace freshet::gateway
