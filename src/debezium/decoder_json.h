#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/arena.h"
#include "core/error.h"

// JSON read one level at a time, with every digit kept.
namespace freshet::debezium::decoding {

enum class JsonType : uint8_t { kNull, kBool, kNumber, kString, kObject, kArray };

struct Member {
  std::string_view name;
  JsonType type = JsonType::kNull;
  std::string_view text;  // A string's characters, or any other value as it is written.
};

using Members = std::vector<Member>;

// The member with that name, or a null one.
const Member& Find(const Members& members, std::string_view name);

// A kCorrupt error. `what` must not quote a value.
Error Malformed(const std::string& what);

// For one thread.
class JsonReader {
 public:
  JsonReader();
  ~JsonReader();
  JsonReader(const JsonReader&) = delete;
  JsonReader& operator=(const JsonReader&) = delete;

  // A copy of `text` that can be read, since the parser looks a little past the end.
  static std::string_view Padded(std::string_view text, Arena& arena);

  // `text` is a result of Padded(), or part of one. The results point into it and into `arena`.
  // Both throw Malformed().
  void ReadObject(std::string_view text, Arena& arena, Members& out);
  void ReadArray(std::string_view text, Arena& arena, Members& out);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

inline bool IsInteger(const Member& value) {
  return value.type == JsonType::kNumber &&
         std::ranges::none_of(value.text, [](char c) { return c == '.' || c == 'e' || c == 'E'; });
}

}  // namespace freshet::debezium::decoding
