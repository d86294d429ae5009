#include "core/row.h"

#include <algorithm>

namespace freshet {
namespace {

// A cell is packed as a base-128 number, 0 for NULL or else its size plus one, then its text.
void AppendCell(Cell cell, std::string& out) {
  size_t head = cell.has_value() ? cell.text().size() + 1 : 0;
  for (; head >= 0x80; head >>= 7) out.push_back(static_cast<char>(head | 0x80));
  out.push_back(static_cast<char>(head));
  out.append(cell.text());
}

}  // namespace

bool HasHole(Row row, std::span<const uint32_t> columns) {
  return std::ranges::any_of(columns, [row](uint32_t id) { return row[id].is_hole(); });
}

bool HasValues(Row row, std::span<const uint32_t> columns) {
  return std::ranges::all_of(columns, [row](uint32_t id) { return row[id].has_value(); });
}

Key KeyOf(Row row, std::span<const uint32_t> columns) {
  Key key;
  key.reserve(columns.size());
  for (const uint32_t id : columns) key.emplace_back(row[id].text());
  return key;
}

void AppendPacked(Row row, std::span<const uint32_t> columns, std::string& out) {
  for (const uint32_t id : columns) AppendCell(row[id], out);
}

std::string Pack(Row row, std::span<const uint32_t> columns) {
  std::string out;
  AppendPacked(row, columns, out);
  return out;
}

std::string Pack(const Key& key) {
  std::string out;
  for (const std::string& value : key) AppendCell(Cell(value), out);
  return out;
}

bool Unpack(std::string_view packed, std::span<const uint32_t> columns, Cell* row) {
  for (const uint32_t id : columns) {
    size_t head = 0;
    for (unsigned shift = 0;; shift += 7) {
      if (packed.empty() || shift > 28) return false;
      const auto byte = static_cast<uint8_t>(packed.front());
      packed.remove_prefix(1);
      head |= size_t{byte & 0x7FU} << shift;
      if (byte < 0x80) break;
    }
    if (head > packed.size() + 1) return false;
    row[id] = head == 0 ? Cell::Null() : Cell(packed.substr(0, head - 1));
    packed.remove_prefix(row[id].text().size());
  }
  return packed.empty();
}

}  // namespace freshet
