#include "relay/gap_log.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace freshet::relay {

void GapLog::Apply(int64_t offset, debezium::Decoder::Bytes value) {
  namespace decoding = debezium::decoding;
  constexpr size_t kMostReasonBytes = 500;
  const auto require = [offset](bool readable) {
    if (readable) return;
    throw Error(ErrorKind::kCorrupt,
                fmt::format("the report of a gap at offset {} is of an unknown format", offset),
                "run the newer Freshet that wrote it, or delete that record of freshet-gaps.*");
  };
  std::optional<decoding::Document> document = decoding::Document::Parse(value.value_or(""));
  require(document.has_value());
  decoding::Document& report = *document;
  const std::optional<decoding::Members> offsets = report.Items("offsets");
  require(offsets || report["offsets"].type == decoding::JsonType::kNull);
  const int64_t time_ms = ParseNumber<int64_t>(report["ts_ms"].text).value_or(0);
  require(report["version"].text == "1" && time_ms > 0 && time_ms < INT64_MAX / 1'000'000);
  std::map<int32_t, int64_t> starts;
  for (const decoding::Member& item : offsets.value_or(decoding::Members())) {
    const int64_t start = ParseNumber<int64_t>(item.text).value_or(-1);
    require(start >= 0);
    starts.emplace(static_cast<int32_t>(starts.size()), start);
  }

  // The time tells a topic that was made again from the one before. The offset decides within one,
  // even if the writer's clock steps back.
  Gaps& gaps = topics_[std::string(report["topic"].text)];
  gaps.last = {std::max(time_ms * 1'000'000, gaps.last.time_ns), static_cast<uint64_t>(offset)};
  gaps.reason = Printable(report["reason"].text.substr(0, kMostReasonBytes));
  if (!starts.empty()) {
    gaps.cut = gaps.last;
    gaps.starts = std::move(starts);
  }
  next_ = offset + 1;
  ++reports_;
}

Gaps GapLog::Of(const std::string& topic) const {
  const auto own = topics_.find(topic);
  Gaps gaps = own == topics_.end() ? Gaps() : own->second;
  if (const auto all = topics_.find(""); all != topics_.end() && all->second.last > gaps.last) {
    gaps.last = all->second.last;
    gaps.reason = all->second.reason;
  }
  return gaps;
}

}  // namespace freshet::relay
