#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/row.h"
#include "views/view.h"

namespace freshet::gateway {

class Value;
using ValuePtr = std::shared_ptr<const Value>;

// What a key holds, in the bytes that a reply is made of. Immutable.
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

  Kind kind() const { return kind_; }
  bool exists() const { return kind_ != Kind::kAbsent; }
  // Bulk strings: a string's one, or a hash's names and values in turn.
  std::string_view wire() const { return wire_; }
  size_t memory_bytes() const;

  // Of a string; empty if it is absent.
  std::string_view text() const;

  size_t field_count() const { return fields_.size(); }
  Field field(size_t index) const {
    return {Slice(fields_[index].name), Slice(fields_[index].text)};
  }
  // A field's value as a bulk string; empty if there is no such field.
  std::string_view FindBulk(std::string_view name) const;

 private:
  struct Span {
    uint32_t begin = 0;
    uint32_t size = 0;
  };
  struct FieldSpans {
    Span name;
    Span text;
  };

  std::string_view Slice(Span span) const { return {wire_.data() + span.begin, span.size}; }
  Span Append(std::string_view text);

  Kind kind_ = Kind::kAbsent;
  std::string wire_;
  std::vector<FieldSpans> fields_;
};

}  // namespace freshet::gateway
