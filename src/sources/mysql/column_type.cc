#include "sources/mysql/column_type.h"

#include <cmath>
#include <map>
#include <optional>
#include <string_view>

#include "core/text.h"
#include "sources/mysql/number_text.h"
#include "sources/mysql/tokenizer.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

std::optional<Type> TypeNamed(std::string_view name) {
  using enum Type;
  static const std::map<std::string_view, Type> kTypes{
      {"decimal", kDecimal},     {"float", kFloat}, {"double", kDouble}, {"bit", kBit},
      {"year", kYear},           {"date", kDate},   {"time", kTime},     {"datetime", kDateTime},
      {"timestamp", kTimestamp}, {"enum", kEnum},   {"set", kSet},       {"json", kJson},
      {"uuid", kUuid},           {"inet4", kInet4}, {"inet6", kInet6}};
  if (const auto found = kTypes.find(name); found != kTypes.end()) return found->second;
  for (const std::string_view ending :
       {"binary", "blob", "vector", "geometry", "point", "linestring", "polygon", "collection"}) {
    if (name.ends_with(ending)) return kBinary;
  }
  if (name.ends_with("int")) return kInteger;
  if (name.ends_with("char") || name.ends_with("text")) return kText;
  return std::nullopt;
}

ValueKind KindOf(const ColumnDetail& detail) {
  switch (detail.type) {
    case Type::kInteger:
    case Type::kBit:
      return ValueKind::kInteger;
    case Type::kDecimal:
    case Type::kFloat:
    case Type::kDouble:
    case Type::kYear:  // Not an integer, because of 0000.
      return ValueKind::kNumber;
    case Type::kJson:
      return ValueKind::kJson;
    case Type::kBinary:
      return ValueKind::kBinary;
    default:
      return detail.charset == "binary" ? ValueKind::kBinary : ValueKind::kText;
  }
}

bool HasScale(Type type) {
  return type == Type::kDecimal || type == Type::kTime || type == Type::kDateTime ||
         type == Type::kTimestamp;
}

// Other binary collations still ignore trailing spaces.
bool ComparesBytes(std::string_view collation) {
  return collation.ends_with("_nopad_bin") || collation.ends_with("_0900_bin");
}

// MariaDB shows SQL: a string in quotes, or else a number, NULL or an expression.
std::optional<std::string> Unquoted(const std::string& sql) {
  if (sql.starts_with("b'") || ParseNumber<double>(sql)) return sql;
  Tokenizer tokens(sql, {});
  const bool hexadecimal = tokens.Accept("x");
  const Token token = tokens.Take();
  if (token.kind != Token::Kind::kString || !tokens.done()) return std::nullopt;
  return hexadecimal ? FromHex(token.text) : token.text;
}

template <typename Real>
std::string RealText(const std::string& shown) {
  std::string text(kMaxScalarChars, '\0');
  text.resize(WriteReal(ParseNumber<Real>(shown).value_or(0), text.data()) - text.data());
  return text;
}

}  // namespace

std::optional<std::string> ConstantDefault(const Column& column, const std::string& shown,
                                           Flavor flavor) {
  std::optional<std::string> text = flavor == Flavor::kMariadb ? Unquoted(shown) : shown;
  if (!text || !column.detail.has_value()) return std::nullopt;
  const ColumnDetail& detail = DetailOf(column);
  if (detail.type == Type::kFloat) return RealText<float>(*text);
  if (detail.type == Type::kDouble) return RealText<double>(*text);
  if (detail.type == Type::kBit) {
    uint64_t bits = 0;
    for (const char c : *text) bits = c == '0' || c == '1' ? (2 * bits) + (c - '0') : bits;
    return std::to_string(bits);
  }
  if (detail.type == Type::kBinary && flavor == Flavor::kMysql && text->starts_with("0x")) {
    return FromHex(text->substr(2));
  }
  return detail.zerofill ? std::string(WithoutZerofill(*text)) : text;
}

Column MakeColumn(const ColumnFacts& facts) {
  const auto extra_says = [&](std::string_view words) {
    return facts.extra.find(words) != std::string::npos;
  };
  Column column{.name = facts.name,
                .sql_type = facts.column_type,
                .nullable = facts.nullable,
                .generated = extra_says(" GENERATED"),  // DEFAULT_GENERATED is only a default.
                .hidden = extra_says("INVISIBLE")};
  const std::optional<Type> type = TypeNamed(facts.data_type);
  if (!type) return column;

  ColumnDetail detail{.type = *type,
                      .scale = HasScale(*type) ? facts.scale : uint8_t{0},
                      .charset = facts.charset,
                      .collation = facts.collation};
  std::vector<int> sizes;
  for (Tokenizer tokens(facts.column_type, {}); !tokens.done();) {
    Token token = tokens.Take();
    if (const std::optional<int> size = ParseNumber<int>(token.text)) sizes.push_back(*size);
    detail.is_unsigned |= token.Is("unsigned");
    detail.zerofill |= token.Is("zerofill");
    if (token.kind == Token::Kind::kString) detail.members.push_back(std::move(token.text));
  }
  if ((*type == Type::kFloat || *type == Type::kDouble) && sizes.size() == 2) {
    detail.real_limit = std::pow(10.0, sizes[0] - sizes[1]);
  }
  column.kind = KindOf(detail);
  if (*type == Type::kText && !ComparesBytes(facts.collation)) column.collation = facts.collation;
  column.detail = std::move(detail);
  return column;
}

}  // namespace freshet::mysql
