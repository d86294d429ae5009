#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/row.h"
#include "views/view.h"

namespace freshet::gateway {

class Value;
using ValuePtr = std::shared_ptr<const Value>;

// What a key holds, in the bytes that a reply is made of. Immutable.
//
// The spans of its fields, and then its bytes, follow it in one block of memory: most of the cost
// of a hit in the near cache is waiting for memory, once for each pointer that is followed.
class Value {
 public:
  enum class Kind : uint8_t { kAbsent, kHash, kString };

  struct Field {
    std::string_view name;
    std::string_view text;
  };

  static const ValuePtr& Absent();
  // From a reply to GET, or a RESP2 reply to HGETALL. Null for an error.
  static ValuePtr FromReply(std::string_view reply);
  // `view` must hold the row.
  static ValuePtr FromRow(const View& view, Row row);
  static ValuePtr FromText(std::string_view text);

  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  Kind kind() const { return kind_; }
  bool exists() const { return kind_ != Kind::kAbsent; }
  // Bulk strings: a string's one, or a hash's names and values in turn.
  std::string_view wire() const { return Slice({0, wire_bytes_}); }
  size_t memory_bytes() const;

  // Of a string; empty if it is absent.
  std::string_view text() const;

  size_t field_count() const { return field_count_; }
  Field field(size_t index) const {
    return {Slice(fields()[index].name), Slice(fields()[index].text)};
  }
  // A field's value as a bulk string; empty if there is no such field.
  std::string_view FindBulk(std::string_view name) const;

 private:
  class Builder;

  struct Span {
    uint32_t begin = 0;
    uint32_t size = 0;
  };
  struct FieldSpans {
    Span name;
    Span text;
  };

  Value(Kind kind, size_t field_count, size_t wire_bytes)
      : kind_(kind),
        field_count_(static_cast<uint32_t>(field_count)),
        wire_bytes_(static_cast<uint32_t>(wire_bytes)) {}

  std::span<const FieldSpans> fields() const {
    return {reinterpret_cast<const FieldSpans*>(this + 1), field_count_};
  }
  std::string_view Slice(Span span) const {
    return {reinterpret_cast<const char*>(fields().data() + field_count_) + span.begin, span.size};
  }
  size_t block_bytes() const { return sizeof(Value) + fields().size_bytes() + wire_bytes_; }

  Kind kind_;
  uint32_t field_count_;
  uint32_t wire_bytes_;
};

}  // namespace freshet::gateway
