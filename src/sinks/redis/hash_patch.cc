#include "sinks/redis/hash_patch.h"

#include <algorithm>
#include <string_view>

// Two arrays in MessagePack, which Redis's Lua reads by itself: the fields to set, each before its
// value, and the fields to delete.
namespace freshet::redis {
namespace {

constexpr auto kPackedString = static_cast<char>(0xDB);
constexpr auto kPackedArray = static_cast<char>(0xDD);

void AppendSize(char type, size_t size, std::string& out) {
  out.push_back(type);
  for (int shift = 24; shift >= 0; shift -= 8) out.push_back(static_cast<char>(size >> shift));
}

void AppendString(std::string_view text, std::string& out) {
  AppendSize(kPackedString, text.size(), out);
  out.append(text);
}

}  // namespace

std::string EncodePatch(const View& view, Row row) {
  const auto is_set = [row](uint32_t id) { return row[id].has_value(); };
  const auto is_null = [row](uint32_t id) { return row[id].is_null(); };
  std::string out;
  AppendSize(kPackedArray, 2 * std::ranges::count_if(view.columns, is_set), out);
  for (const uint32_t id : view.columns) {
    if (!is_set(id)) continue;
    AppendString(view.schema->columns[id].name, out);
    AppendString(row[id].text(), out);
  }
  AppendSize(kPackedArray, std::ranges::count_if(view.columns, is_null), out);
  for (const uint32_t id : view.columns) {
    if (is_null(id)) AppendString(view.schema->columns[id].name, out);
  }
  return out;
}

}  // namespace freshet::redis
