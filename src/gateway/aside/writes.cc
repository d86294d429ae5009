#include "gateway/aside/writes.h"

#include <algorithm>
#include <array>
#include <span>

#include "core/text.h"

namespace freshet::gateway::aside {
namespace {

using Args = std::span<const std::string_view>;

// Redis refuses an expiry that overflows in milliseconds. This is thirty thousand years of seconds.
constexpr int64_t kMaxExpiry = 1'000'000'000'000;
constexpr auto kUnits = std::to_array<std::string_view>({"ex", "px", "exat", "pxat"});

std::optional<int64_t> ParseExpiry(std::string_view text, bool in_seconds) {
  const std::optional<int64_t> number = ParseNumber<int64_t>(text);
  const int64_t most = in_seconds ? kMaxExpiry : kMaxExpiry * 1000;
  if (!number || *number <= 0 || *number > most || text[0] == '0') return std::nullopt;
  return number;
}

void SetExpiry(PlainWrite& write, std::string_view unit, std::string_view text) {
  const std::optional<int64_t> expiry = ParseExpiry(text, unit[0] == 'e');
  if (!expiry || !write.unit.empty()) write.mode = PlainWrite::Mode::kWritten;
  write.unit = unit;
  write.expiry = expiry.value_or(0);
}

PlainWrite ParseSet(Args args) {
  PlainWrite write{.key = args[1], .value = args[2]};
  for (size_t i = 3; i < args.size() && write.mode != PlainWrite::Mode::kWritten; ++i) {
    const auto* unit = std::ranges::find(kUnits, Lower(args[i]));
    if (unit != kUnits.end() && i + 1 < args.size()) {
      SetExpiry(write, *unit, args[++i]);
    } else {
      write.mode = IsWord(args[i], "nx") ? PlainWrite::Mode::kIfAbsent : PlainWrite::Mode::kWritten;
    }
  }
  return write;
}

// Of no words, `EX seconds` or `PX milliseconds`.
std::optional<std::chrono::milliseconds> ParseTtl(Args words) {
  if (words.empty()) return std::chrono::milliseconds(0);
  const bool seconds = IsWord(words[0], "ex");
  if (words.size() != 2 || (!seconds && !IsWord(words[0], "px"))) return std::nullopt;
  const std::optional<int64_t> number = ParseExpiry(words[1], seconds);
  if (!number) return std::nullopt;
  return std::chrono::milliseconds(*number * (seconds ? 1000 : 1));
}

// Takes one fill off the front of `rest`, which starts with a key and a token.
std::optional<LeasedFill> TakeFill(const Command& command, Args& rest) {
  LeasedFill fill{.key = rest[0], .token = rest[1], .lease = rest[1].substr(0, rest[1].find('.'))};
  rest = rest.subspan(2);
  if (command.is("freshet.release")) {
    fill.kind = LeasedFill::Kind::kRelease;
    return fill;
  }
  bool has_value = rest.size() % 2 == 1;
  if (command.is("freshet.mfill")) {
    has_value = IsWord(rest[0], "value") && rest.size() > 1;
    if (!has_value && !IsWord(rest[0], "empty")) return std::nullopt;
    rest = rest.subspan(1);
  }
  if (has_value) {
    fill.value = rest[0];
    rest = rest.subspan(1);
  } else {
    fill.kind = LeasedFill::Kind::kEmpty;
  }
  return fill;
}

}  // namespace

std::vector<PlainWrite> ParsePlainWrites(const Command& command) {
  using Mode = PlainWrite::Mode;
  const Args args = command.args;
  std::vector<PlainWrite> writes;
  if (command.keys.empty()) return writes;
  if (command.is("set")) {
    writes.push_back(ParseSet(args));
  } else if (command.is("setex") || command.is("psetex")) {
    writes.push_back({.key = args[1], .value = args[3]});
    SetExpiry(writes[0], command.is("setex") ? "ex" : "px", args[2]);
  } else if (command.is("setnx") || command.is("getset")) {
    const Mode mode = command.is("setnx") ? Mode::kIfAbsent : Mode::kWritten;
    writes.push_back({.key = args[1], .value = args[2], .mode = mode});
  } else if ((command.is("mset") || command.is("msetnx")) && args.size() % 2 == 1) {
    const Mode mode = command.is("mset") ? Mode::kAlways : Mode::kWritten;
    for (size_t i = 1; i < args.size(); i += 2) {
      writes.push_back({.key = args[i], .value = args[i + 1], .mode = mode});
    }
  }
  return writes;
}

std::optional<std::vector<LeasedFill>> ParseFills(const Command& command) {
  std::vector<LeasedFill> fills;
  Args rest = Args(command.args).subspan(1);
  do {
    const std::optional<LeasedFill> fill = TakeFill(command, rest);
    if (!fill) return std::nullopt;
    fills.push_back(*fill);
  } while (command.is("freshet.mfill") && rest.size() > 2);
  const std::optional<std::chrono::milliseconds> ttl = ParseTtl(rest);
  if (!ttl) return std::nullopt;
  for (LeasedFill& fill : fills) fill.ttl = *ttl;
  return fills;
}

}  // namespace freshet::gateway::aside
