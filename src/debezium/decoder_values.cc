#include "debezium/decoder_values.h"

#include <fmt/format.h>
#include <openssl/bn.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <iterator>
#include <memory>

#include "core/text.h"
#include "debezium/names.h"
#include "views/base64.h"
#include "views/json_syntax.h"

namespace freshet::debezium::decoding {
namespace {

// PostgreSQL's numeric has at most 131,072 digits before the point and 16,383 after it.
constexpr size_t kMostDecimalBytes = 64 << 10;
constexpr int kMostScale = 16'383;
constexpr int64_t kDaySeconds = 86'400;
// What PostgreSQL's JDBC driver, and so Debezium, has for infinite dates and timestamps.
constexpr int64_t kInfiniteDays = 2'146'033'979;
constexpr int64_t kMinusInfiniteDays = -2'147'472'691;
constexpr int64_t kInfinity = 9'223'372'036'825'200'000;
constexpr int64_t kMinusInfinity = -9'223'372'036'832'400'000;

struct KnownType {
  std::string_view name;
  Encoding encoding;
  int scale = 0;
};

// A logical type's name, or else the plain type's.
constexpr std::array<KnownType, 27> kKnownTypes{{
    {"io.debezium.data.Bits", Encoding::kBits},
    {"io.debezium.data.Json", Encoding::kJsonText},
    {"io.debezium.data.VariableScaleDecimal", Encoding::kVariableDecimal},
    {"io.debezium.time.Date", Encoding::kDate},
    {"io.debezium.time.Time", Encoding::kTime, 3},
    {"io.debezium.time.MicroTime", Encoding::kTime, 6},
    {"io.debezium.time.NanoTime", Encoding::kTime, 9},
    {"io.debezium.time.Timestamp", Encoding::kTimestamp, 3},
    {"io.debezium.time.MicroTimestamp", Encoding::kTimestamp, 6},
    {"io.debezium.time.NanoTimestamp", Encoding::kTimestamp, 9},
    {"io.debezium.time.ZonedTime", Encoding::kZonedTime},
    {"io.debezium.time.ZonedTimestamp", Encoding::kZonedTimestamp},
    {"org.apache.kafka.connect.data.Date", Encoding::kDate},
    {"org.apache.kafka.connect.data.Decimal", Encoding::kDecimal},
    {"org.apache.kafka.connect.data.Time", Encoding::kTime, 3},
    {"org.apache.kafka.connect.data.Timestamp", Encoding::kTimestamp, 3},
    {"int8", Encoding::kInteger},
    {"int16", Encoding::kInteger},
    {"int32", Encoding::kInteger},
    {"int64", Encoding::kInteger},
    {"float", Encoding::kFloat},
    {"double", Encoding::kDouble},
    {"float32", Encoding::kFloat},
    {"float64", Encoding::kDouble},
    {"boolean", Encoding::kBool},
    {"string", Encoding::kText},
    {"bytes", Encoding::kBytes},
}};

int64_t TenTo(int exponent) {
  int64_t power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

bool IsInteger(const Member& value) {
  return value.type == JsonType::kNumber &&
         std::ranges::none_of(value.text, [](char c) { return c == '.' || c == 'e' || c == 'E'; });
}

bool IsNotFinite(std::string_view text) {
  return text == "NaN" || text == "Infinity" || text == "-Infinity";
}

// In an array of integers, the placeholder is spelt by the codes of its letters.
bool IsUnavailableArray(std::string_view json) {
  static const std::vector<int> codes(kUnavailable.begin(), kUnavailable.end());
  static const std::string of_integers = fmt::format("[{}]", fmt::join(codes, ","));
  static const std::string of_strings = fmt::format(R"(["{}"])", kUnavailable);
  return json == of_strings || json == of_integers;
}

// Writes one value's text.
class ValueText {
 public:
  ValueText(const Field& field, const Member& value, Arena& arena)
      : field_(field), value_(value), arena_(arena) {}

  [[noreturn]] void Refuse() const {
    throw Malformed(fmt::format("the value of `{}` does not fit its type", Printable(field_.name)));
  }

  std::string_view Expect(JsonType type) const {
    if (value_.type != type) Refuse();
    return value_.text;
  }

  std::string_view Bytes() const { return FromBase64(Expect(JsonType::kString)); }

  std::string_view Decimal() {
    if (value_.type == JsonType::kNumber) return value_.text;  // decimal.format=NUMERIC
    return Scaled(Bytes(), field_.scale);
  }

  std::string_view VariableDecimal(JsonReader& reader) {
    Members parts;
    reader.ReadObject(Expect(JsonType::kObject), arena_, parts);
    const auto scale = ParseNumber<int>(Find(parts, "scale").text);
    if (!scale) Refuse();
    return Scaled(FromBase64(Find(parts, "value").text), *scale);
  }

  // Debezium puts the lowest byte first.
  std::string_view Bits() {
    const std::string_view bytes = Bytes();
    const auto bit = [&](size_t at) {
      return at / 8 < bytes.size() &&
             (static_cast<unsigned char>(bytes[at / 8]) >> at % 8 & 1) != 0;
    };
    if (field_.postgres) {
      const size_t length = field_.length ? static_cast<size_t>(*field_.length) : bytes.size() * 8;
      for (size_t at = length; at-- > 0;) text_.push_back(bit(at) ? '1' : '0');
      return Done();
    }
    if (bytes.size() > 8) Refuse();
    uint64_t number = 0;
    for (size_t at = bytes.size() * 8; at-- > 0;) number = (number << 1) | (bit(at) ? 1 : 0);
    Write("{}", number);
    return Done();
  }

  template <typename Real>
  std::string_view Shortest() {
    if (value_.type == JsonType::kString) return value_.text;  // NaN and the infinities.
    const std::optional<Real> number = ParseNumber<Real>(Expect(JsonType::kNumber));
    if (!number) Refuse();
    std::array<char, 32> buffer{};
    char* const begin = buffer.data();
    char* const end = std::to_chars(begin, begin + buffer.size(), std::abs(*number),
                                    std::chars_format::scientific)
                          .ptr;
    char* const mark = std::find(begin, end, 'e');
    const int exponent = ParseNumber<int>({mark + (mark[1] == '+' ? 2 : 1), end}).value_or(0);
    if (std::signbit(*number)) text_.push_back('-');
    WriteReal({begin, std::remove(begin, mark, '.')}, exponent, sizeof(Real) == 4 ? 6 : 15);
    return Done();
  }

  std::string_view Date() {
    const int64_t days = Integer();
    if (days == kInfiniteDays || days == kMinusInfiniteDays)
      return days > 0 ? "infinity" : "-infinity";
    if (days < INT32_MIN || days > INT32_MAX) Refuse();
    return WriteDay(days * kDaySeconds) ? Done(" BC") : Done();
  }

  std::string_view Time() {
    const int64_t time = Integer();
    if (time == INT64_MIN) Refuse();
    if (time < 0) text_.push_back('-');
    WriteClock(std::abs(time) / TenTo(field_.scale), std::abs(time) % TenTo(field_.scale));
    return Done();
  }

  std::string_view Timestamp() {
    const int64_t time = Integer();
    if (time >= kInfinity || time <= kMinusInfinity) return time > 0 ? "infinity" : "-infinity";
    const int64_t unit = TenTo(field_.scale);
    const int64_t seconds = (time / unit) - (time % unit < 0 ? 1 : 0);
    const bool before_christ = WriteDay(seconds);
    text_.push_back(' ');
    WriteClock(((seconds % kDaySeconds) + kDaySeconds) % kDaySeconds,
               ((time % unit) + unit) % unit);
    return Done(before_christ ? " BC" : "");
  }

  // ISO 8601 in UTC. Anything else, such as `infinity`, stays as it is.
  std::string_view Zoned() {
    std::string_view iso = Expect(JsonType::kString);
    if (!iso.ends_with('Z')) return iso;
    iso.remove_suffix(1);
    if (field_.postgres && iso.find('.') != iso.npos) {
      iso = iso.substr(0, iso.find_last_not_of('0') + 1);
      if (iso.ends_with('.')) iso.remove_suffix(1);
    }
    if (iso.starts_with('+')) iso.remove_prefix(1);
    const size_t year_end = iso.find('-', 1);
    const int year = ParseNumber<int>(iso.substr(0, year_end)).value_or(1);
    const bool before_christ = field_.postgres && year < 1 && year_end != iso.npos;
    if (before_christ) {
      Write("{:04}", 1 - int64_t{year});
      iso.remove_prefix(year_end);
    }
    std::ranges::replace_copy(iso, std::back_inserter(text_), 'T', ' ');
    if (field_.postgres) Write("+00");
    return Done(before_christ ? " BC" : "");
  }

  // MySQL's own form: the SRID, lowest byte first, and then the WKB.
  std::string_view Geometry(JsonReader& reader) {
    Members parts;
    reader.ReadObject(Expect(JsonType::kObject), arena_, parts);
    const uint32_t srid = ParseNumber<uint32_t>(Find(parts, "srid").text).value_or(0);
    for (int shift = 0; shift < 32; shift += 8) text_.push_back(static_cast<char>(srid >> shift));
    return Done(FromBase64(Find(parts, "wkb").text));
  }

  // MySQL prints a space after each comma and colon, and Debezium leaves them out.
  std::string_view SpacedJson() {
    bool quoted = false;
    bool escaped = false;
    for (const char c : Expect(JsonType::kString)) {
      if (quoted || c != ' ') text_.push_back(c);
      if (!quoted && (c == ',' || c == ':')) text_.push_back(' ');
      quoted ^= c == '"' && !escaped;
      escaped = c == '\\' && !escaped;
    }
    return Done();
  }

 private:
  template <typename... Args>
  void Write(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(fmt::appender(text_), format, std::forward<Args>(args)...);
  }

  std::string_view Done(std::string_view suffix = "") {
    text_.append(suffix);
    return arena_.Copy({text_.data(), text_.size()});
  }

  int64_t Integer() const {
    const auto number = ParseNumber<int64_t>(Expect(JsonType::kNumber));
    if (!number) Refuse();
    return *number;
  }

  std::string_view FromBase64(std::string_view text) const {
    const std::optional<std::string_view> bytes = DecodeBase64(text, arena_);
    if (!bytes) Refuse();
    return *bytes;
  }

  // The digits of a number in two's complement, without its sign.
  static std::string Magnitude(std::string_view bytes, bool negative) {
    if (bytes.size() <= 8) {
      uint64_t number = negative ? UINT64_MAX : 0;
      for (const char byte : bytes) number = (number << 8) | static_cast<unsigned char>(byte);
      return std::to_string(negative ? -number : number);
    }
    std::vector<unsigned char> positive(bytes.begin(), bytes.end());
    for (unsigned char& byte : positive) byte ^= negative ? 0xff : 0;
    const std::unique_ptr<BIGNUM, decltype(&BN_free)> number(
        BN_bin2bn(positive.data(), static_cast<int>(positive.size()), nullptr), BN_free);
    if (!number || BN_add_word(number.get(), negative ? 1 : 0) != 1) throw std::bad_alloc();
    const std::unique_ptr<char, void (*)(char*)> digits(BN_bn2dec(number.get()),
                                                        [](char* text) { OPENSSL_free(text); });
    if (!digits) throw std::bad_alloc();
    return digits.get();
  }

  std::string_view Scaled(std::string_view bytes, int scale) {
    if (bytes.empty() || bytes.size() > kMostDecimalBytes || scale < -kMostScale ||
        scale > kMostScale) {
      Refuse();
    }
    const bool negative = static_cast<signed char>(bytes[0]) < 0;
    const std::string digits = Magnitude(bytes, negative);
    if (negative) text_.push_back('-');
    WritePlain(digits,
               static_cast<int>(digits.size()) - (digits == "0" ? std::max(scale, 0) : scale));
    return Done();
  }

  // `point` digits stand before the point.
  void WritePlain(std::string_view digits, int point) {
    if (point <= 0) {
      Write("0.{:0>{}}", digits, static_cast<int>(digits.size()) - point);
    } else if (static_cast<size_t>(point) >= digits.size()) {
      Write("{:0<{}}", digits, point);
    } else {
      Write("{}.{}", digits.substr(0, point), digits.substr(point));
    }
  }

  // Each database has its own rule for when to use an exponent, and how to write it.
  void WriteReal(std::string_view digits, int exponent, int postgres_digits) {
    const bool has_fraction = static_cast<int>(digits.size()) > exponent + 1;
    if (field_.postgres ? exponent >= -4 && exponent < postgres_digits
                        : exponent >= -15 && (exponent < 15 || has_fraction)) {
      WritePlain(digits, exponent + 1);
      return;
    }
    WritePlain(digits, 1);
    if (field_.postgres) {
      Write("e{:+03}", exponent);
    } else {
      Write("e{}", exponent);
    }
  }

  // Returns whether the year is BC.
  bool WriteDay(std::time_t seconds) {
    std::tm day{};
    if (gmtime_r(&seconds, &day) == nullptr) Refuse();
    const int64_t year = int64_t{day.tm_year} + 1900;
    const bool before_christ = year < 1 && field_.postgres;
    Write("{:04}-{:02}-{:02}", before_christ ? 1 - year : year, day.tm_mon + 1, day.tm_mday);
    return before_christ;
  }

  void WriteClock(int64_t seconds, int64_t fraction) {
    Write("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    int digits = field_.scale;
    // MySQL pads to the column's precision. Of that, microseconds say only that it is above 3.
    const bool padded = fraction != 0 || (digits > 3 && field_.encoding == Encoding::kTimestamp);
    const int fewest = field_.postgres ? 0 : field_.length.value_or(padded ? digits : 0);
    for (; digits > fewest && fraction % 10 == 0; --digits) fraction /= 10;
    if (digits > 0) Write(".{:0{}}", fraction, digits);
  }

  const Field& field_;
  const Member& value_;
  Arena& arena_;
  fmt::basic_memory_buffer<char, 64> text_;
};

// An element as it stands in the text of a PostgreSQL array.
void AppendElement(std::string_view text, std::string& out) {
  if (!text.empty() && text.find_first_of("{},\"\\ \t\n\r\v\f") == text.npos &&
      Lower(text) != "null") {
    out += text;
    return;
  }
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  out += '"';
}

// NOLINTNEXTLINE(misc-no-recursion): an item is no array
Cell DecodeArray(const Field& item, std::string_view json, JsonReader& reader, Arena& arena) {
  Members elements;
  reader.ReadArray(json, arena, elements);
  std::string text = "{";
  for (const Member& element : elements) {
    const Cell cell = item.Decode(element, reader, arena);
    if (cell.is_unchanged()) return cell;
    if (text.size() > 1) text += ',';
    if (cell.is_null()) {
      text += "NULL";
    } else if (item.encoding == Encoding::kBytes) {
      const auto* const bytes = reinterpret_cast<const unsigned char*>(cell.text().data());
      AppendElement(fmt::format("\\x{:02x}", fmt::join(bytes, bytes + cell.text().size(), "")),
                    text);
    } else {
      AppendElement(cell.text(), text);
    }
  }
  return Cell(arena.Copy(text + "}"));
}

// A time's precision is there only under Debezium's column.propagate.source.type.
std::optional<int> LengthOf(Encoding encoding, const Members& parameters) {
  const auto number = [&](std::string_view name) {
    return ParseNumber<int>(Find(parameters, name).text).value_or(-1);
  };
  if (encoding == Encoding::kBits) {
    const int bits = number("length");
    return bits > 0 && bits <= (1 << 20) ? std::optional(bits) : std::nullopt;
  }
  const int digits = number("__debezium.source.column.length");
  return digits >= 0 && digits <= 6 ? std::optional(digits) : std::nullopt;
}

Field ScalarField(const Members& members, bool postgres, JsonReader& reader, Arena& arena) {
  Field field{.name = std::string(Find(members, "field").text),
              .encoding = Encoding::kNested,
              .postgres = postgres};
  for (const char* const by : {"type", "name"}) {
    const auto* const known =
        std::ranges::find(kKnownTypes, Find(members, by).text, &KnownType::name);
    if (known == kKnownTypes.end()) continue;
    field.encoding = known->encoding;
    field.scale = known->scale;
  }
  if (field.encoding == Encoding::kBool && !postgres) field.encoding = Encoding::kBit;
  if (!postgres && Find(members, "name").text.starts_with("io.debezium.data.geometry.")) {
    field.encoding = Encoding::kGeometry;
  }
  if (const Member& given = Find(members, "parameters"); given.type == JsonType::kObject) {
    Members parameters;
    reader.ReadObject(given.text, arena, parameters);
    field.length = LengthOf(field.encoding, parameters);
    if (field.encoding == Encoding::kDecimal) {
      field.scale = ParseNumber<int>(Find(parameters, "scale").text).value_or(0);
    }
  }
  return field;
}

}  // namespace

Field Field::FromSchema(std::string_view schema, bool postgres, JsonReader& reader, Arena& arena) {
  Members members;
  reader.ReadObject(schema, arena, members);
  Field field = ScalarField(members, postgres, reader, arena);
  if (const Member items = Find(members, "items"); postgres && items.type == JsonType::kObject) {
    reader.ReadObject(items.text, arena, members);
    field.encoding = Encoding::kArray;
    field.item = {ScalarField(members, postgres, reader, arena)};
    field.item[0].name = field.name;
  }
  return field;
}

bool Field::Infer(const Member& value) {
  Encoding seen = Encoding::kNested;
  switch (value.type) {
    case JsonType::kNull:
      return false;
    case JsonType::kBool:
      seen = Encoding::kBool;
      break;
    case JsonType::kNumber:
      if (encoding == Encoding::kNumber) return false;
      seen = IsInteger(value) ? Encoding::kInteger : Encoding::kNumber;
      break;
    case JsonType::kString:
      if (encoding == Encoding::kText || value.text == kUnavailable) return false;
      seen = IsNotFinite(value.text) &&
                     (encoding == Encoding::kNumber || encoding == Encoding::kInteger)
                 ? Encoding::kNumber
                 : Encoding::kText;
      break;
    case JsonType::kObject:
    case JsonType::kArray:
      break;
  }
  return std::exchange(encoding, seen) != seen;
}

Column Field::ToColumn() const {
  const auto column = [this](ValueKind kind, const char* sql_type) {
    return Column{.name = name, .kind = kind, .sql_type = sql_type};
  };
  switch (encoding) {
    case Encoding::kUnknown:
      return column(ValueKind::kText, "");
    case Encoding::kText:
    case Encoding::kArray:
      return column(ValueKind::kText, "text");
    case Encoding::kInteger:
    case Encoding::kBit:
      return column(ValueKind::kInteger, "bigint");
    case Encoding::kBits:
      return postgres ? column(ValueKind::kText, "bit varying")
                      : column(ValueKind::kInteger, "bit");
    case Encoding::kNumber:
    case Encoding::kFloat:
    case Encoding::kDouble:
      return column(ValueKind::kNumber, "double");
    case Encoding::kDecimal:
    case Encoding::kVariableDecimal:
      return column(ValueKind::kNumber, "decimal");
    case Encoding::kBool:
      return column(ValueKind::kBool, "boolean");
    case Encoding::kNested:
    case Encoding::kJsonText:
      return column(ValueKind::kJson, "json");
    case Encoding::kBytes:
    case Encoding::kGeometry:
      return column(ValueKind::kBinary, "blob");
    case Encoding::kDate:
      return column(ValueKind::kText, "date");
    case Encoding::kTime:
    case Encoding::kZonedTime:
      return column(ValueKind::kText, "time");
    case Encoding::kTimestamp:
    case Encoding::kZonedTimestamp:
      break;
  }
  return column(ValueKind::kText, "timestamp");
}

// NOLINTNEXTLINE(misc-no-recursion): an item is no array
Cell Field::Decode(const Member& value, JsonReader& reader, Arena& arena) const {
  if (value.type == JsonType::kNull) return Cell::Null();
  if (value.type == JsonType::kString && value.text == kUnavailable) return Cell::Unchanged();
  ValueText text(*this, value, arena);
  switch (encoding) {
    case Encoding::kUnknown:
    case Encoding::kText:
    case Encoding::kNumber:
      return Cell(value.text);
    case Encoding::kNested:
      if (IsUnavailableArray(value.text)) return Cell::Unchanged();
      if (value.type != JsonType::kString && !json::IsDocument(value.text)) text.Refuse();
      return Cell(value.text);
    case Encoding::kInteger:
      if (!IsInteger(value)) text.Refuse();
      return Cell(value.text == "-0" ? "0" : value.text);
    case Encoding::kBool:
      return Cell(text.Expect(JsonType::kBool) == "true" ? "t" : "f");
    case Encoding::kBit:
      return Cell(text.Expect(JsonType::kBool) == "true" ? "1" : "0");
    case Encoding::kBits:
      return Cell(text.Bits());
    case Encoding::kBytes: {
      const std::string_view bytes = text.Bytes();
      return bytes == kUnavailable ? Cell::Unchanged() : Cell(bytes);
    }
    case Encoding::kGeometry:
      return Cell(text.Geometry(reader));
    case Encoding::kArray:
      if (IsUnavailableArray(value.text)) return Cell::Unchanged();
      return DecodeArray(item[0], text.Expect(JsonType::kArray), reader, arena);
    case Encoding::kJsonText:
      return Cell(postgres ? text.Expect(JsonType::kString) : text.SpacedJson());
    case Encoding::kFloat:
      return Cell(text.Shortest<float>());
    case Encoding::kDouble:
      return Cell(text.Shortest<double>());
    case Encoding::kDecimal:
      return Cell(text.Decimal());
    case Encoding::kVariableDecimal:
      return Cell(text.VariableDecimal(reader));
    case Encoding::kDate:
      return Cell(text.Date());
    case Encoding::kTime:
      return Cell(text.Time());
    case Encoding::kTimestamp:
      return Cell(text.Timestamp());
    case Encoding::kZonedTime:
    case Encoding::kZonedTimestamp:
      break;
  }
  return Cell(text.Zoned());
}

}  // namespace freshet::debezium::decoding
