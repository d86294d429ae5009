#include "gateway/proxy/command_table.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/text.h"

namespace freshet::gateway {
namespace {

constexpr auto kRoles = std::to_array<std::pair<std::string_view, Role>>({
    {"auth", Role::kAuth},
    {"hello", Role::kHello},
    {"select", Role::kSelect},
    {"client|setname", Role::kLabel},
    {"client|setinfo", Role::kLabel},
    {"client|reply", Role::kReplyMode},
    {"client|tracking", Role::kTracking},
    {"reset", Role::kReset},
    {"quit", Role::kQuit},
    {"ping", Role::kPing},
    {"multi", Role::kMulti},
    {"exec", Role::kExec},
    {"discard", Role::kDiscard},
    {"watch", Role::kWatch},
    {"unwatch", Role::kUnwatch},
    {"subscribe", Role::kSubscribe},
    {"psubscribe", Role::kSubscribe},
    {"ssubscribe", Role::kSubscribe},
    {"unsubscribe", Role::kSubscribe},
    {"punsubscribe", Role::kSubscribe},
    {"sunsubscribe", Role::kSubscribe},
    {"monitor", Role::kMonitor},
    {"wait", Role::kWait},
    {"waitaof", Role::kWait},
    {"acl|setuser", Role::kAcl},
    {"acl|deluser", Role::kAcl},
    {"acl|load", Role::kAcl},
    {"config|set", Role::kAcl},
    {"readonly", Role::kPinning},
    {"readwrite", Role::kPinning},
    {"asking", Role::kPinning},
    {"sync", Role::kUnsupported},
    {"psync", Role::kUnsupported},
    {"replconf", Role::kUnsupported},
    {"script|debug", Role::kUnsupported},
});

std::optional<Role> RoleByName(std::string_view name) {
  const auto* found = std::ranges::find(kRoles, name, [](const auto& row) { return row.first; });
  if (found != kRoles.end()) return found->second;
  if (name.starts_with("client|")) return Role::kPinning;
  return std::nullopt;
}

// The value of `field` in an array of fields and values; empty if it has none.
std::string_view SpecField(std::string_view pairs, std::string_view field) {
  resp::Cursor cursor(pairs);
  cursor.Next();
  while (!cursor.done()) {
    const std::string_view name = cursor.Next().text;
    const std::string_view value = cursor.NextElement();
    if (name == field) return value;
  }
  return {};
}

resp::Token SpecValue(std::string_view pairs, std::string_view field) {
  return resp::Cursor(SpecField(pairs, field)).Next();
}

bool HasFlag(std::string_view flags, std::string_view flag) {
  for (resp::Cursor cursor(flags); !cursor.done();) {
    if (cursor.Next().text == flag) return true;
  }
  return false;
}

void AddKeySpec(std::string_view description, CommandInfo& info) {
  const std::string_view flags = SpecField(description, "flags");
  const std::string_view search = SpecField(description, "begin_search");
  const std::string_view find = SpecField(description, "find_keys");
  if (HasFlag(flags, "not_key")) return;
  info.variable_access |= HasFlag(flags, "variable_flags");
  KeySpec spec{.written = !HasFlag(flags, "RO") && (info.writes || HasFlag(flags, "RW"))};

  const std::string_view begin = SpecField(search, "spec");
  if (SpecValue(search, "type").text == "index") {
    spec.begin = SpecValue(begin, "index").number;
  } else if (SpecValue(search, "type").text == "keyword") {
    spec.keyword = Lower(SpecValue(begin, "keyword").text);
    spec.begin = SpecValue(begin, "startfrom").number;
  } else if (info.name == "sort" && spec.written) {
    // The one key that is written and that COMMAND cannot place.
    spec.keyword = "store";
    spec.begin = -2;
  } else {
    return;
  }

  const std::string_view keys = SpecField(find, "spec");
  spec.step = std::max<int64_t>(1, SpecValue(keys, "keystep").number);
  spec.last = SpecValue(keys, "lastkey").number;
  spec.limit = SpecValue(keys, "limit").number;
  if (SpecValue(find, "type").text == "keynum") {
    spec.count_at = SpecValue(keys, "keynumidx").number;
    spec.first = SpecValue(keys, "firstkey").number;
  }
  info.key_specs.push_back(std::move(spec));
}

}  // namespace

CommandTable::CommandTable() {
  for (const auto& [name, role] : kRoles) {
    if (name.find('|') == name.npos) Add({.name = std::string(name), .role = role});
  }
}

void CommandTable::Load(std::string_view reply) {
  resp::Cursor commands(reply);
  commands.Next();
  while (!commands.done()) LoadCommand(commands.NextElement());
  loaded_ = true;
}

void CommandTable::LoadCommand(std::string_view description) {
  resp::Cursor fields(description);
  fields.Next();
  CommandInfo info{.name = Lower(fields.Next().text), .arity = fields.Next().number};
  const std::string_view flags = fields.NextElement();
  for (int legacy_key_position = 0; legacy_key_position < 3; ++legacy_key_position) fields.Next();
  for (int64_t left = fields.Next().number; left > 0; --left) {
    info.categories.emplace_back(fields.Next().text);
  }
  fields.NextElement();  // The tips.

  const bool exclusive =
      HasFlag(flags, "blocking") || HasFlag(flags, "admin") || HasFlag(flags, "allow_busy");
  info.role = RoleByName(info.name).value_or(exclusive ? Role::kExclusive : Role::kPlain);
  info.writes = HasFlag(flags, "write");
  info.reads_only = HasFlag(flags, "readonly");
  info.script = info.name.starts_with("eval") || info.name.starts_with("fcall");
  info.whole_database = info.name == "flushall" || info.name == "flushdb" || info.name == "swapdb";

  resp::Cursor specs(fields.NextElement());
  specs.Next();
  while (!specs.done()) AddKeySpec(specs.NextElement(), info);

  resp::Cursor subcommands(fields.NextElement());
  info.has_subcommands = subcommands.Next().number > 0;
  while (!subcommands.done()) LoadCommand(subcommands.NextElement());
  Add(std::move(info));
}

const CommandInfo& CommandTable::Add(CommandInfo info) {
  CommandInfo& stored = commands_[info.name];
  // Other threads may be reading it through a request.
  if (stored != info) stored = std::move(info);
  return stored;
}

const CommandInfo* CommandTable::Find(std::string_view name, std::string_view subcommand) const {
  std::array<char, 96> lower;  // NOLINT(*-member-init): only what is written is read
  if (name.size() + subcommand.size() >= lower.size()) return nullptr;
  size_t size = 0;
  const auto append = [&](std::string_view word) {
    for (const char byte : word) {
      lower[size++] = static_cast<char>(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
    }
  };
  append(name);
  if (!subcommand.empty()) {
    append("|");
    append(subcommand);
  }
  const auto found = commands_.find(absl::string_view(lower.data(), size));
  if (found == commands_.end()) return nullptr;
  // `client|id` names a row of the table, but is no command.
  return subcommand.empty() && name.find('|') != name.npos ? nullptr : &found->second;
}

void CommandTable::Describe(Command& command) {
  if (last_ == nullptr || command.args[0] != last_name_) {
    last_ = Find(command.args[0], {});
    if (last_ != nullptr) last_name_ = command.args[0];
  }
  const CommandInfo* info = last_;
  if (info != nullptr && info->has_subcommands && command.args.size() > 1) {
    // Redis refuses a subcommand that it does not have, which is safe on a shared connection.
    if (const CommandInfo* subcommand = Find(command.args[0], command.args[1])) info = subcommand;
  }
  command.info = info == nullptr ? &unknown_ : info;
  FindKeys(command);
}

}  // namespace freshet::gateway
