#include "sources/mysql/gtid.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "core/text.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

constexpr size_t kUuidBytes = 16;

template <typename Number>
Number ParseGtidNumber(std::string_view text) {
  const std::optional<Number> number = ParseNumber<Number>(text);
  if (!number) ThrowCorrupt("a malformed GTID");
  return *number;
}

void PrintSource(std::string_view source, std::string& out) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (size_t i = 0; i < kUuidBytes; ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) out += '-';
    const auto byte = static_cast<uint8_t>(source[i]);
    out.append({kDigits[byte / 16], kDigits[byte % 16]});
  }
  if (source.size() > kUuidBytes) out.append(":").append(source.substr(kUuidBytes));
}

}  // namespace

void Gtid::Print(std::string& out) const {
  if (number == 0) return;
  if (server_id) {
    fmt::format_to(std::back_inserter(out), "{}-{}-{}", source, *server_id, number);
  } else {
    PrintSource(source, out);
    fmt::format_to(std::back_inserter(out), ":{}", number);
  }
}

GtidSet GtidSet::Parse(std::string_view text) {
  GtidSet set;
  for (std::string_view item : Split(text, ',')) {
    item = Trim(item);
    if (item.find(':') != std::string_view::npos) {
      set.ParseMysqlSource(item);
      continue;
    }
    const std::vector<std::string_view> parts = Split(item, '-');
    if (parts.size() != 3) ThrowCorrupt("a malformed GTID");
    set.Add({std::to_string(ParseGtidNumber<uint32_t>(parts[0])),
             ParseGtidNumber<uint64_t>(parts[2]), ParseGtidNumber<uint32_t>(parts[1])});
  }
  return set;
}

// uuid:1-5:7:tag:1-3
void GtidSet::ParseMysqlSource(std::string_view text) {
  const std::vector<std::string_view> parts = Split(text, ':');
  std::string source = FromHex(parts[0]);
  if (source.size() != kUuidBytes) ThrowCorrupt("a malformed GTID");
  for (size_t i = 1; i < parts.size(); ++i) {
    const std::string_view part = parts[i];
    if (!part.empty() && part[0] > '9') {
      source.resize(kUuidBytes);
      source += part;
      continue;
    }
    const size_t dash = part.find('-');
    const auto first = ParseGtidNumber<uint64_t>(part.substr(0, dash));
    const auto last = ParseGtidNumber<uint64_t>(part.substr(dash + 1));  // npos + 1 is 0.
    if (first == 0 || last < first) ThrowCorrupt("a malformed GTID");
    AddRange(source, {first, last});
  }
}

bool GtidSet::Contains(const Gtid& gtid) const {
  return ContainsRange(gtid.source, {gtid.number, gtid.number});
}

bool GtidSet::Contains(const GtidSet& other) const {
  return std::ranges::all_of(other.sources_, [&](const Numbers& numbers) {
    return std::ranges::all_of(numbers.ranges,
                               [&](Range range) { return ContainsRange(numbers.source, range); });
  });
}

bool GtidSet::ContainsRange(const std::string& source, Range range) const {
  const auto numbers = std::ranges::find(sources_, source, &Numbers::source);
  if (numbers == sources_.end()) return false;
  const auto found = std::ranges::lower_bound(numbers->ranges, range.last, {}, &Range::last);
  return found != numbers->ranges.end() && found->first <= range.first;
}

void GtidSet::Add(const Gtid& gtid) {
  if (gtid.number == 0) return;
  if (!gtid.server_id) {
    AddRange(gtid.source, {gtid.number, gtid.number});
    return;
  }
  Numbers& numbers = NumbersOf(gtid.source);
  numbers.ranges.assign(1, {1, gtid.number});
  numbers.server_id = gtid.server_id;
}

void GtidSet::ExtendToFirst() {
  for (Numbers& numbers : sources_) numbers.ranges.front().first = 1;
}

GtidSet::Numbers& GtidSet::NumbersOf(const std::string& source) {
  const auto found = std::ranges::find(sources_, source, &Numbers::source);
  return found != sources_.end() ? *found : sources_.emplace_back(Numbers{.source = source});
}

void GtidSet::AddRange(const std::string& source, Range range) {
  std::vector<Range>& ranges = NumbersOf(source).ranges;
  const auto first = std::ranges::lower_bound(ranges, range.first - 1, {}, &Range::last);
  auto end = first;
  for (; end != ranges.end() && end->first - 1 <= range.last; ++end) {
    range = {std::min(range.first, end->first), std::max(range.last, end->last)};
  }
  ranges.insert(ranges.erase(first, end), range);
}

std::string GtidSet::ToString() const {
  std::vector<std::string> items;
  for (const Numbers& numbers : sources_) {
    std::string& item = items.emplace_back();
    if (numbers.server_id) {
      Gtid{numbers.source, numbers.ranges[0].last, numbers.server_id}.Print(item);
      continue;
    }
    PrintSource(numbers.source, item);
    for (const Range& range : numbers.ranges) {
      item += fmt::format(":{}", range.first);
      if (range.last != range.first) item += fmt::format("-{}", range.last);
    }
  }
  return Join(items, ",");
}

std::string GtidSet::Encode() const {
  // Servers before 8.3 know only the form without tags.
  const bool tagged = std::ranges::any_of(
      sources_, [](const Numbers& numbers) { return numbers.source.size() > kUuidBytes; });
  const uint64_t count = sources_.size();
  std::string bytes;
  AppendLittleEndian(tagged ? (uint64_t{1} << 56) | (count << 8) | 1 : count, 8, bytes);
  for (const Numbers& numbers : sources_) {
    bytes.append(numbers.source, 0, kUuidBytes);
    if (tagged) {
      AppendLittleEndian(2 * (numbers.source.size() - kUuidBytes), 1, bytes);
      bytes.append(numbers.source, kUuidBytes);
    }
    AppendLittleEndian(numbers.ranges.size(), 8, bytes);
    for (const Range& range : numbers.ranges) {
      AppendLittleEndian(range.first, 8, bytes);
      AppendLittleEndian(range.last + 1, 8, bytes);
    }
  }
  return bytes;
}

}  // namespace freshet::mysql
