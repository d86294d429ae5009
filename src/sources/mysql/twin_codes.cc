#include "sources/mysql/twin_codes.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "sources/mysql/literal.h"

namespace freshet::mysql {
namespace {

// Every code of one or two bytes, and those of three that the EUC sets have.
constexpr std::string_view kTwinsSql = R"(
  WITH digit(d) AS (SELECT '0' UNION SELECT '1' UNION SELECT '2' UNION SELECT '3' UNION SELECT '4'
    UNION SELECT '5' UNION SELECT '6' UNION SELECT '7' UNION SELECT '8' UNION SELECT '9'
    UNION SELECT 'A' UNION SELECT 'B' UNION SELECT 'C' UNION SELECT 'D' UNION SELECT 'E'
    UNION SELECT 'F'),
  octet(o) AS (SELECT DISTINCT CONCAT(a.d, b.d) FROM digit a, digit b),
  width(n) AS (SELECT maxlen FROM information_schema.character_sets WHERE character_set_name = {1}),
  code(c) AS (SELECT UNHEX(o) FROM octet
    UNION ALL SELECT UNHEX(CONCAT(a.o, b.o)) FROM width, octet a, octet b WHERE n > 1 AND a.o >= '80'
    UNION ALL SELECT UNHEX(CONCAT('8F', a.o, b.o)) FROM width, octet a, octet b
      WHERE n = 3 AND a.o >= 'A0' AND b.o >= 'A0')
  SELECT DISTINCT CAST(CONVERT(CONVERT(c USING {0}) USING utf8mb4) AS BINARY) FROM code
  WHERE CHAR_LENGTH(CONVERT(c USING {0})) = 1
    AND CAST(CONVERT(CONVERT(CONVERT(c USING {0}) USING utf8mb4) USING {0}) AS BINARY) <> c)";

}  // namespace

const std::vector<std::string>& TwinCodes::DoubtfulIn(const std::string& charset) {
  if (const auto found = doubtful_.find(charset); found != doubtful_.end()) return found->second;
  std::vector<std::string> characters{"?"};
  for (TextRow& row :
       connection_->Query(fmt::format(kTwinsSql, QuoteName(charset), TextLiteral(charset)))) {
    if (!row.at(0).empty()) characters.push_back(std::move(row[0]));
  }
  return doubtful_[charset] = std::move(characters);
}

std::optional<std::string> TwinCodes::Printing(const Column& column, std::string_view text) {
  const ColumnDetail& detail = DetailOf(column);
  const std::string& charset = detail.charset;
  if (detail.type != Type::kText || charset.empty() || charset.starts_with("utf") ||
      charset == "ucs2" || charset == "latin1") {
    return std::nullopt;
  }
  size_t doubt = text.npos;
  for (const std::string& character : DoubtfulIn(charset)) {
    doubt = std::min(doubt, text.find(character));
  }
  if (doubt == text.npos) return std::nullopt;

  std::string pattern;
  for (const char c : text.substr(0, doubt)) {
    if (c == '%' || c == '_' || c == '!') pattern += '!';
    pattern += c;
  }
  return fmt::format("{0} LIKE {1} ESCAPE '!' AND CAST(CONVERT({0} USING utf8mb4) AS BINARY) = {2}",
                     QuoteName(column.name), ColumnLiteral(column, pattern + "%").value(),
                     BytesLiteral(text));
}

}  // namespace freshet::mysql
