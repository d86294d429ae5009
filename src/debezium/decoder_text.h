#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <ctime>
#include <string_view>
#include <utility>

#include "debezium/decoder_values.h"

namespace freshet::debezium::decoding {

// Writes one value's canonical text. A result is in the arena or in the value. Every call throws
// Malformed() if the value does not fit its field.
class ValueText {
 public:
  ValueText(const Field& field, const Member& value, Arena& arena)
      : field_(field), value_(value), arena_(arena) {}

  // decoder_values.cc
  [[noreturn]] void Refuse() const;
  std::string_view Expect(JsonType type) const;
  std::string_view Bytes() const { return FromBase64(Expect(JsonType::kString)); }
  // MySQL's own form: the SRID, lowest byte first, and then the WKB.
  std::string_view Geometry(JsonReader& reader);
  // MySQL prints a space after each comma and colon, and Debezium leaves them out.
  std::string_view SpacedJson();

  // decoder_numbers.cc
  std::string_view Decimal();
  std::string_view VariableDecimal(JsonReader& reader);
  std::string_view Bits();
  std::string_view Float();
  std::string_view Double();

  // decoder_times.cc
  std::string_view Date();
  std::string_view Time();
  std::string_view Timestamp();
  // ISO 8601 in UTC. Anything else, such as `infinity`, stays as it is.
  std::string_view Zoned();

 private:
  template <typename... Args>
  void Write(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(fmt::appender(text_), format, std::forward<Args>(args)...);
  }

  std::string_view Done(std::string_view suffix = "") {
    text_.append(suffix);
    return arena_.Copy({text_.data(), text_.size()});
  }

  std::string_view FromBase64(std::string_view text) const;

  template <typename Real>
  std::string_view Shortest();
  std::string_view Scaled(std::string_view bytes, int scale);
  // `point` digits stand before the point.
  void WritePlain(std::string_view digits, int point);
  void WriteReal(std::string_view digits, int exponent, int postgres_digits);

  int64_t Integer() const;
  // Returns whether the year is BC.
  bool WriteDay(std::time_t seconds);
  void WriteClock(int64_t seconds, int64_t fraction);

  const Field& field_;
  const Member& value_;
  Arena& arena_;
  fmt::basic_memory_buffer<char, 64> text_;
};

}  // namespace freshet::debezium::decoding
