#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/proxy/command.h"

namespace freshet::gateway {

// What is known of one Redis user: its line in ACL LIST, and what ACL DRYRUN has said while that
// line was in force. Redis decides; the line is read only to tell which commands must get the same
// verdict, so that a user with `~person:*` costs one question and not one for each key.
class AclUser {
 public:
  // `rules` follows the name in ACL LIST. It is empty if the user is gone or cannot be listed, and
  // then verdicts last only until the next call.
  void SetRules(std::string_view rules);
  const std::string& rules() const { return rules_; }

  // Whether a login would succeed. No password stands for a client that has not sent AUTH.
  bool Accepts(std::optional<std::string_view> password) const;

  // Empty if `command` is allowed, an error reply if it is not, nothing if Redis must be asked.
  std::optional<std::string_view> Verdict(const Command& command);
  void Remember(const Command& command, std::string verdict);

  // For when Redis cannot be asked: whether the rules plainly allow `command`.
  bool Grants(const Command& command) const;

 private:
  struct Prefix {
    std::string text;
    bool writable = false;
  };

  void AddRule(std::string_view rule);
  // Whether the rules grant the key for any use that the command may have for it.
  bool Covers(const Command& command, const KeyArg& key) const;
  // Sets `question_` to text that is the same for commands that must get the same verdict.
  void Phrase(const Command& command);

  std::string rules_;
  bool enabled_ = false;
  bool any_password_ = false;
  bool all_commands_ = false;
  bool plain_ = true;                              // It has no selectors.
  std::vector<std::string> first_argument_rules_;  // The commands that have one.
  std::vector<std::string> password_hashes_;
  std::vector<Prefix> readable_;
  std::vector<std::string> command_rules_;
  absl::flat_hash_map<std::string, std::string> verdicts_;
  size_t verdict_bytes_ = 0;
  std::string question_;
};

}  // namespace freshet::gateway
