#include "views/json.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/error.h"
#include "core/text.h"
#include "views/base64.h"
#include "views/json_syntax.h"

namespace freshet::json {
namespace {

Cell ParseBinary(std::string_view text, const Column& column, Arena& arena) {
  if (const auto bytes = DecodeBase64(text, arena)) return Cell(*bytes);
  throw Error(ErrorKind::kRejected, fmt::format("`{}` is not valid base64", column.name),
              "encode binary columns as base64, with padding and without line breaks");
}

Cell ParseValue(simdjson::ondemand::value value, const Column& column, Arena& arena) {
  using simdjson::ondemand::json_type;
  const json_type type = value.type();
  if (type == json_type::null) return Cell::Null();
  if (column.kind != ValueKind::kJson) {
    if (type == json_type::string) {
      const std::string_view text = value.get_string();
      if (column.kind == ValueKind::kBinary) return ParseBinary(text, column, arena);
      return Cell(arena.Copy(text));
    }
    if (type == json_type::boolean && column.kind == ValueKind::kBool) {
      return Cell(value.get_bool() ? "t" : "f");
    }
    if (type == json_type::boolean && column.kind == ValueKind::kInteger) {
      return Cell(value.get_bool() ? "1" : "0");
    }
    if (type == json_type::object || type == json_type::array) {
      throw Error(ErrorKind::kRejected, fmt::format("`{}` is not a JSON column", column.name),
                  "give it a string or a number");
    }
  }
  return Cell(arena.Copy(Trim(simdjson::to_json_string(value).value())));
}

// The first place whose byte a JSON string must escape, or the end.
size_t FindEscape(std::string_view text) {
  size_t at = 0;
  using Block = unsigned char __attribute__((vector_size(16)));
  for (Block block; at + sizeof block <= text.size(); at += sizeof block) {
    std::memcpy(&block, text.data() + at, sizeof block);
    const auto found =
        std::bit_cast<std::array<uint64_t, 2>>((block < 0x20) | (block == '"') | (block == '\\'));
    if ((found[0] | found[1]) != 0) break;
  }
  for (; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte < 0x20 || byte == '"' || byte == '\\') break;
  }
  return at;
}

// Escapes come in crowds, as in a string that holds JSON, so what follows one is taken bytewise.
// Returns how much of `text` that was.
size_t AppendEscaped(std::string_view text, std::string& out) {
  constexpr size_t kStretch = 64;
  text = text.substr(0, kStretch);
  std::array<char, 6 * kStretch> buffer;
  char* end = buffer.data();
  for (const char c : text) {
    if (static_cast<unsigned char>(c) >= 0x20) {
      *end = '\\';
      end += c == '"' || c == '\\' ? 1 : 0;
      *end++ = c;
    } else if (const size_t known = std::string_view("\n\r\t").find(c); known != text.npos) {
      *end++ = '\\';
      *end++ = std::string_view("nrt")[known];
    } else {
      end = fmt::format_to(end, "\\u{:04x}", static_cast<int>(c));
    }
  }
  out.append(buffer.data(), static_cast<size_t>(end - buffer.data()));
  return text.size();
}

}  // namespace

void AppendString(std::string_view text, std::string& out) {
  out.push_back('"');
  while (!text.empty()) {
    const size_t plain = FindEscape(text);
    out.append(text.data(), plain);
    text.remove_prefix(plain);
    if (!text.empty()) text.remove_prefix(AppendEscaped(text, out));
  }
  out.push_back('"');
}

std::string Quoted(std::string_view text) {
  std::string out;
  AppendString(text, out);
  return out;
}

void AppendValue(ValueKind kind, Cell cell, std::string& out) {
  const std::string_view text = cell.text();
  if (!cell.has_value()) {
    out.append("null");
  } else if (kind == ValueKind::kInteger || (kind == ValueKind::kNumber && IsNumber(text))) {
    out.append(text);
  } else if (kind == ValueKind::kBool) {
    out.append(text == "t" ? "true" : "false");
  } else if (kind == ValueKind::kJson && IsDocument(text)) {  // MariaDB's may be any text.
    out.append(Trim(text));
  } else if (kind == ValueKind::kBinary) {
    out.push_back('"');
    AppendBase64(text, out);
    out.push_back('"');
  } else {
    AppendString(text, out);
  }
}

void ParseObject(std::string_view text, const TableSchema& table, std::span<const uint32_t> columns,
                 Arena& arena, Cell* row) {
  const auto not_an_object = [] {
    return Error(ErrorKind::kRejected, "the value is not a JSON object in UTF-8",
                 "send an object whose members are named after columns");
  };
  if (!IsDocument(text)) throw not_an_object();
  thread_local simdjson::ondemand::parser parser;
  const simdjson::padded_string padded(text);
  try {
    simdjson::ondemand::document document = parser.iterate(padded);
    for (simdjson::ondemand::field field : document.get_object()) {
      const std::string_view name = field.unescaped_key();
      const auto id = std::ranges::find_if(
          columns, [&](uint32_t column) { return table.columns[column].name == name; });
      if (id == columns.end()) {
        throw Error(ErrorKind::kRejected,
                    fmt::format("unknown column `{}`", Printable(name.substr(0, 64))),
                    "name only columns that the key holds");
      }
      row[*id] = ParseValue(field.value(), table.columns[*id], arena);
    }
  } catch (const simdjson::simdjson_error&) {
    throw not_an_object();
  }
}

}  // namespace freshet::json
