#include "relay/place.h"

#include <fmt/core.h>

#include "core/endpoint.h"
#include "core/text.h"

namespace freshet::relay {
namespace {

constexpr std::string_view kLaneFormat = "partition/1";
constexpr std::string_view kTopicFormat = "topic/1";

[[noreturn]] void RefusePlace() { throw UnknownFormat("a checkpoint"); }

template <typename T = int64_t>
T NumberOfPlace(std::string_view word) {
  const auto number = ParseNumber<T>(word);
  if (!number) RefusePlace();
  return *number;
}

// A place is words with a space between them: its format, and then facts of three words each.
// `read` returns whether it knows the kind of fact.
template <typename Read>
void ReadFacts(std::string_view text, std::string_view format, Read read) {
  if (text.empty()) return;
  const std::vector<std::string_view> words = Split(text, ' ');
  if (words.size() % 3 != 1 || words[0] != format) RefusePlace();
  for (size_t i = 1; i < words.size(); i += 3) {
    if (!read(words[i], words[i + 1], words[i + 2])) RefusePlace();
  }
}

}  // namespace

std::string LanePlace::Serialize() const {
  std::string text = fmt::format("{} seen {} {:d}", kLaneFormat, deleted, has_old_rows);
  for (const auto& [pass, offset] : next) text += fmt::format(" next {} {}", pass, offset);
  return text;
}

LanePlace LanePlace::Parse(std::string_view text) {
  LanePlace place;
  ReadFacts(text, kLaneFormat, [&](std::string_view kind, std::string_view a, std::string_view b) {
    if (kind == "next") {
      place.next[std::string(a)] = NumberOfPlace(b);
      return true;
    }
    place.deleted = NumberOfPlace<uint64_t>(a);
    place.has_old_rows = b == "1";
    return kind == "seen";
  });
  return place;
}

std::string TopicPlace::Serialize() const {
  std::string text = fmt::format("{} state {} - truncated {} {} gap {} {}", kTopicFormat,
                                 sweeping ? "sweeping" : "open", truncated.time_ns,
                                 truncated.offset, gap.time_ns, gap.offset);
  if (partitions > 0) text += fmt::format(" partitions {} -", partitions);
  for (const auto& [definition, pass] : passes) {
    text += fmt::format(" pass {} {}", definition, pass);
  }
  for (const auto& [column, integer] : key) {
    text += fmt::format(" key {} {:d}", PercentEncoded(column), integer);
  }
  for (const auto& [partition, offset] : starts) {
    text += fmt::format(" start {} {}", partition, offset);
  }
  return text;
}

TopicPlace TopicPlace::Parse(std::string_view text) {
  TopicPlace place;
  ReadFacts(text, kTopicFormat, [&](std::string_view kind, std::string_view a, std::string_view b) {
    if (kind == "state") {
      place.sweeping = a == "sweeping";
    } else if (kind == "truncated" || kind == "gap") {
      (kind == "gap" ? place.gap : place.truncated) = {NumberOfPlace(a),
                                                       NumberOfPlace<uint64_t>(b)};
    } else if (kind == "partitions") {
      place.partitions = NumberOfPlace<int32_t>(a);
    } else if (kind == "pass") {
      place.passes[std::string(a)] = b;
    } else if (kind == "key") {
      place.key[PercentDecoded(a)] = b == "1";
    } else if (kind == "start") {
      place.starts[NumberOfPlace<int32_t>(a)] = NumberOfPlace(b);
    } else {
      return false;
    }
    return true;
  });
  return place;
}

}  // namespace freshet::relay
