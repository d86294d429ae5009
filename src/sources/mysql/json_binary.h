#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// MySQL's binary JSON. Everything here throws kCorrupt on malformed bytes.
namespace freshet::mysql {

inline constexpr size_t kMaxJsonDepth = 128;  // The server's own limit is 100.

// A value inside a document that something else owns.
class JsonValue {
 public:
  // The root. A document of no bytes is null.
  static JsonValue Parse(std::string_view document);

  bool is_object() const;
  bool is_array() const;

  // Of an object or an array.
  size_t size() const;
  JsonValue At(size_t index) const;
  std::string_view KeyAt(size_t index) const;

  // Appends the text that SELECT prints.
  void Print(std::string& out) const;

 private:
  JsonValue(uint8_t tag, std::string_view bytes);

  size_t offset_bytes() const;
  std::string_view From(size_t offset) const;
  void Print(size_t depth, size_t max_size, std::string& out) const;
  void PrintScalar(std::string& out) const;

  uint8_t tag_;
  std::string_view bytes_;  // Starts at the value, and may go on past it.
};

void AppendJsonString(std::string_view text, std::string& out);

}  // namespace freshet::mysql
