#include "relay/place.h"

#include <fmt/core.h>

#include "core/endpoint.h"
#include "core/text.h"

namespace freshet::relay {
namespace {

// Words with a space between them: the format, three numbers, and then pairs.
class PlaceWords {
 public:
  PlaceWords(std::string_view text, std::string_view format) : words_(Split(text, ' ')) {
    if (words_.size() < kFirstPair || words_.size() % 2 != 0 || words_[0] != format) Refuse();
  }

  template <typename T>
  T Number(size_t i) const {
    const auto number = ParseNumber<T>(words_[i]);
    if (!number) Refuse();
    return *number;
  }

  std::string_view operator[](size_t i) const { return words_[i]; }
  size_t size() const { return words_.size(); }

  static constexpr size_t kFirstPair = 4;

 private:
  [[noreturn]] static void Refuse() {
    throw Error(ErrorKind::kConfig, "a checkpoint is not in a format that this version reads",
                "run the newer Freshet that wrote it");
  }

  std::vector<std::string_view> words_;
};

constexpr std::string_view kLaneFormat = "partition/1";
constexpr std::string_view kTopicFormat = "topic/1";
constexpr std::string_view kIntegerMark = "#";
constexpr std::string_view kTextMark = "*";

}  // namespace

std::string LanePlace::Serialize() const {
  std::string text = fmt::format("{} {} {} {:d}", kLaneFormat, start, deleted, has_old_rows);
  for (const auto& [pass, offset] : next) text += fmt::format(" {} {}", pass, offset);
  return text;
}

LanePlace LanePlace::Parse(std::string_view text) {
  if (text.empty()) return {};
  const PlaceWords words(text, kLaneFormat);
  LanePlace place{.start = words.Number<int64_t>(1),
                  .deleted = words.Number<uint64_t>(2),
                  .has_old_rows = words[3] == "1"};
  for (size_t i = PlaceWords::kFirstPair; i < words.size(); i += 2) {
    place.next[std::string(words[i])] = words.Number<int64_t>(i + 1);
  }
  return place;
}

std::string TopicPlace::Serialize() const {
  std::string text =
      fmt::format("{} {} {} {:d}", kTopicFormat, truncated.time_ns, truncated.offset, sweeping);
  for (const auto& [definition, pass] : passes) text += fmt::format(" {} {}", definition, pass);
  for (const auto& [column, integer] : key) {
    text += fmt::format(" {} {}", PercentEncoded(column), integer ? kIntegerMark : kTextMark);
  }
  return text;
}

TopicPlace TopicPlace::Parse(std::string_view text) {
  if (text.empty()) return {};
  const PlaceWords words(text, kTopicFormat);
  TopicPlace place{.truncated = {words.Number<int64_t>(1), words.Number<uint64_t>(2)},
                   .sweeping = words[3] == "1"};
  for (size_t i = PlaceWords::kFirstPair; i < words.size(); i += 2) {
    if (words[i + 1] == kIntegerMark || words[i + 1] == kTextMark) {
      place.key[PercentDecoded(words[i])] = words[i + 1] == kIntegerMark;
    } else {
      place.passes[std::string(words[i])] = words[i + 1];
    }
  }
  return place;
}

}  // namespace freshet::relay
