#include "sources/postgres/values.h"

#include <algorithm>
#include <cstdint>

#include "core/text.h"

namespace freshet::postgres {
namespace {

[[noreturn]] void ThrowBadText(const std::string& what) {
  throw Error(ErrorKind::kCorrupt, "PostgreSQL sent a malformed " + what,
              "check the database for damage; if it is sound, report this as a bug");
}

int HexValue(char digit) {
  if (digit >= '0' && digit <= '9') return digit - '0';
  if (digit >= 'a' && digit <= 'f') return digit - 'a' + 10;
  ThrowBadText("bytea");
}

Cell DecodeHex(std::string_view text, std::string_view prefix, Arena& arena) {
  if (!text.starts_with(prefix)) ThrowBadText("bytea");
  text.remove_prefix(prefix.size());
  if (text.size() % 2 != 0) ThrowBadText("bytea");
  const size_t size = text.size() / 2;
  char* const out = arena.Reserve(size);
  for (size_t i = 0; i < size; ++i) {
    out[i] = static_cast<char>((HexValue(text[2 * i]) * 16) + HexValue(text[(2 * i) + 1]));
  }
  return Cell(arena.Take(size));
}

char Unescaped(char letter) {
  const size_t found = std::string_view("bfnrtv").find(letter);
  return found == std::string_view::npos ? letter : std::string_view("\b\f\n\r\t\v")[found];
}

Cell DecodeCopyField(std::string_view field, bool binary, Arena& arena) {
  if (field == "\\N") return Cell::Null();
  if (binary) return DecodeHex(field, R"(\\x)", arena);
  char* const out = arena.Reserve(field.size());
  size_t size = 0;
  while (true) {
    const size_t plain = std::min(field.find('\\'), field.size());
    size += field.copy(out + size, plain);
    if (plain == field.size()) return Cell(arena.Take(size));
    if (plain + 1 == field.size()) ThrowBadText("COPY row");
    out[size++] = Unescaped(field[plain + 1]);
    field.remove_prefix(plain + 2);
  }
}

// `number` as a column of `type`, numeric(precision,scale), prints it; nothing if that would round.
std::optional<std::string> WithScale(std::string number, std::string_view type) {
  type.remove_suffix(1);
  const std::optional<size_t> scale = ParseNumber<size_t>(type.substr(type.find(',') + 1));
  const size_t point = number.find('.');
  const size_t digits = point == std::string::npos ? 0 : number.size() - point - 1;
  if (!scale || digits > *scale) return std::nullopt;
  if (number == "NaN") return number;
  if (digits == 0 && *scale > 0) number += '.';
  return number.append(*scale - digits, '0');
}

}  // namespace

Cell DecodeValue(std::string_view text, bool binary, Arena& arena) {
  return binary ? DecodeHex(text, "\\x", arena) : Cell(arena.Copy(text));
}

Cell* DecodeCopyLine(std::string_view line, std::span<const ValueKind> kinds, Arena& arena) {
  Cell* const row = arena.Make<Cell>(kinds.size());
  for (size_t i = 0; i < kinds.size(); ++i) {
    const size_t end = line.find(i + 1 < kinds.size() ? '\t' : '\n');
    if (end == std::string_view::npos) ThrowBadText("COPY row");
    row[i] = DecodeCopyField(line.substr(0, end), kinds[i] == ValueKind::kBinary, arena);
    line.remove_prefix(end + 1);
  }
  return row;
}

// A constant is printed as true, 1.5 or 'text'::type, in that type's canonical form.
std::optional<std::string> ConstantDefault(const Attribute& attribute, std::string_view sql) {
  if (attribute.kind == ValueKind::kBool) {
    return sql == "true" || sql == "false" ? std::optional<std::string>(sql.substr(0, 1))
                                           : std::nullopt;
  }
  const bool numeric =
      attribute.kind == ValueKind::kInteger || attribute.kind == ValueKind::kNumber;
  std::string text(sql);
  if (sql.starts_with('\'')) {
    text.clear();
    size_t at = 1;
    for (; at < sql.size(); ++at) {
      if (sql[at] == '\'') {
        ++at;
        if (!sql.substr(at).starts_with('\'')) break;
      }
      text += sql[at];
    }
    if (!numeric && sql.substr(at) != "::" + attribute.sql_base_type) return std::nullopt;
  } else if (!numeric) {
    return std::nullopt;
  }
  if (attribute.kind == ValueKind::kInteger && !ParseNumber<int64_t>(text)) return std::nullopt;
  if (attribute.kind == ValueKind::kNumber && !ParseNumber<double>(text)) return std::nullopt;
  const std::string& type = attribute.is_domain ? attribute.definition : attribute.sql_type;
  if (type.starts_with("numeric(") && attribute.kind == ValueKind::kNumber)
    return WithScale(text, type);
  Arena arena;
  return std::string(DecodeValue(text, attribute.kind == ValueKind::kBinary, arena).text());
}

std::string EncodeBytea(std::string_view bytes) { return "\\x" + Hex(bytes); }

std::string QuoteName(std::string_view name) {
  std::string quoted = "\"";
  for (const char letter : name) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace freshet::postgres
