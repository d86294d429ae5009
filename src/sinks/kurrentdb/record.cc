#include "sinks/kurrentdb/record.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <iterator>

#include "core/text.h"

namespace freshet::kurrentdb {
namespace {

// The 1 is the format. Within a JSON string the quotes would be escaped, so no text can imitate it.
constexpr std::string_view kMarkStart = R"("freshet":"1 )";

}  // namespace

void Mark::AppendMember(std::string& out) const {
  fmt::format_to(std::back_inserter(out), "{}{} {} {}\"", kMarkStart, generation, number, state);
}

std::optional<Mark> Mark::Find(std::string_view metadata) {
  const size_t start = metadata.find(kMarkStart);
  if (start == metadata.npos) return std::nullopt;
  metadata.remove_prefix(start + kMarkStart.size());
  Mark mark;
  for (uint64_t* part : {&mark.generation, &mark.number, &mark.state}) {
    const size_t end = metadata.find_first_of(" \"");
    const auto number = ParseNumber<uint64_t>(metadata.substr(0, end));
    if (!number || end == metadata.npos) return std::nullopt;
    *part = *number;
    metadata.remove_prefix(end + 1);
  }
  return mark;
}

Uuid UuidFor(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  // RFC 9562's version 8, which is for ids made by a rule of one's own, and its variant.
  return {(hash.high64 & ~uint64_t{0xF000}) | 0x8000, (hash.low64 >> 2) | (uint64_t{1} << 63)};
}

}  // namespace freshet::kurrentdb
