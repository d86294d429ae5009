#include "gateway/proxy/command.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "core/text.h"

namespace freshet::gateway {
namespace {

std::optional<int64_t> BeginOfKeys(const KeySpec& spec, const Command& command) {
  if (spec.keyword.empty()) return spec.begin;
  const auto count = static_cast<int64_t>(command.args.size());
  const int64_t step = spec.begin < 0 ? -1 : 1;
  for (int64_t at = spec.begin < 0 ? count + spec.begin : spec.begin; at > 0 && at < count;
       at += step) {
    if (IsWord(command.args[at], spec.keyword)) return at + 1;
  }
  return std::nullopt;
}

void AddKeys(const KeySpec& spec, Command& command) {
  const auto begin = BeginOfKeys(spec, command);
  if (!begin) return;
  const auto count = static_cast<int64_t>(command.args.size());
  int64_t first = *begin;
  int64_t last = first + spec.last;
  if (spec.count_at >= 0) {
    if (first + spec.count_at >= count) return;
    const auto keys = ParseNumber<int32_t>(command.args[first + spec.count_at]);
    if (!keys) return;
    first += spec.first;
    last = first + ((int64_t{*keys} - 1) * spec.step);
  } else if (spec.last < 0) {
    last = spec.last + (spec.limit > 1 ? first + ((count - first) / spec.limit) : count);
  }
  for (int64_t at = first; at <= last && at < count; at += spec.step) {
    command.keys.push_back({static_cast<uint32_t>(at), spec.written});
  }
}

}  // namespace

bool CommandInfo::Accepts(size_t arguments) const {
  const auto count = static_cast<int64_t>(arguments);
  return arity < 0 ? count >= -arity : count == arity;
}

void FindKeys(Command& command) {
  command.keys.clear();
  if (!command.info->Accepts(command.args.size())) return;
  for (const KeySpec& spec : command.info->key_specs) AddKeys(spec, command);
}

void StoredCommand::Assign(const Command& command) {
  bytes_.assign(command.wire.begin(), command.wire.end());
  command_.wire = {bytes_.data(), bytes_.size()};
  command_.args.clear();
  for (const std::string_view arg : command.args) {
    command_.args.emplace_back(bytes_.data() + (arg.data() - command.wire.data()), arg.size());
  }
  command_.info = command.info;
  command_.keys = command.keys;
  command_.db = command.db;
}

bool IsWord(std::string_view text, std::string_view lower_word) {
  return std::ranges::equal(text, lower_word, [](char given, char lower) {
    return (given >= 'A' && given <= 'Z' ? given - 'A' + 'a' : given) == lower;
  });
}

std::string ErrorReply(std::string_view text) {
  std::string reply = fmt::format("-{}", text);
  std::ranges::replace_if(reply, [](char byte) { return byte == '\r' || byte == '\n'; }, ' ');
  return reply + "\r\n";
}

std::string ArityError(const CommandInfo& info) {
  return ErrorReply(fmt::format("ERR wrong number of arguments for '{}' command", info.name));
}

}  // namespace freshet::gateway
