#pragma once

#include <span>
#include <string>
#include <string_view>

#include "gateway/proxy/command.h"
#include "gateway/reads/target.h"

// The read commands that can be answered from a Value, without Redis, as Redis would answer them.
namespace freshet::gateway {

struct Question {
  const Command& command;
  std::span<const Target> targets;  // One for each key. A null value stands for an absent one.
  int protocol;
};

struct Answer {
  std::string_view name;
  Value::Kind kind = Value::Kind::kAbsent;  // Of the keys that it reads; kAbsent for any.
  void (*append)(const Question& question, std::string& out);
  bool (*accepts)(const Command& command) = nullptr;  // Null: with any arguments.
  bool proves_absence = false;  // No key that exists gets the reply that an absent one does.
  bool about_expiry = false;    // Only Redis knows the exact answer.

  // Whether it reads what a key holds, which keeps the key from being idle.
  bool uses_value() const { return kind != Value::Kind::kAbsent || name == "mget"; }
  void Append(const Question& question, std::string& out) const;
};

// Null if only Redis can answer `command`.
const Answer* FindAnswer(const Command& command);

}  // namespace freshet::gateway
