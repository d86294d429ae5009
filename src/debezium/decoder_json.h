#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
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

// One object, read for its own sake, and the memory that its members point to.
class Document {
 public:
  // Nothing unless `text` is a JSON object.
  static std::optional<Document> Parse(std::string_view text);

  const Members& members() const { return members_; }
  const Member& operator[](std::string_view name) const { return Find(members_, name); }
  // Those of a member that is an array. Nothing for any other.
  std::optional<Members> Items(std::string_view name);

 private:
  Arena arena_;
  Members members_;
};

inline bool IsInteger(const Member& value) {
  return value.type == JsonType::kNumber &&
         std::ranges::none_of(value.text, [](char c) { return c == '.' || c == 'e' || c == 'E'; });
}

}  // namespace freshet::debezium::decoding
