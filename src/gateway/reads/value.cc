#include "gateway/reads/value.h"

#include "redis/resp.h"

namespace freshet::gateway {

const ValuePtr& Value::Absent() {
  static const ValuePtr absent = std::make_shared<Value>();
  return absent;
}

ValuePtr Value::FromReply(std::string_view reply) {
  resp::Cursor cursor(reply);
  const resp::Token head = cursor.Next();
  if (head.is_error()) return nullptr;
  if (head.is_null() || (head.type == '*' && head.number == 0)) return Absent();
  if (head.type != '*') return FromText(head.text);
  auto value = std::make_shared<Value>();
  value->kind_ = Kind::kHash;
  value->wire_.reserve(reply.size() - head.wire_bytes);
  value->fields_.reserve(static_cast<size_t>(head.number / 2));
  while (!cursor.done()) {
    const Span name = value->Append(cursor.Next().text);
    value->fields_.push_back({name, value->Append(cursor.Next().text)});
  }
  return value;
}

ValuePtr Value::FromRow(const View& view, Row row) {
  if (view.entry.shape == Shape::kJson) {
    std::string json;
    view.AppendJson(row, json);
    return FromText(json);
  }
  constexpr size_t kUsualFramingBytes = 14;
  size_t bytes = 0;
  for (const uint32_t column : view.columns) {
    bytes += view.schema->columns[column].name.size() + row[column].text().size();
  }
  auto value = std::make_shared<Value>();
  value->kind_ = Kind::kHash;
  value->wire_.reserve(bytes + (kUsualFramingBytes * view.columns.size()));
  value->fields_.reserve(view.columns.size());
  for (const uint32_t column : view.columns) {
    if (!row[column].has_value()) continue;
    const Span name = value->Append(view.schema->columns[column].name);
    value->fields_.push_back({name, value->Append(row[column].text())});
  }
  return value;
}

ValuePtr Value::FromText(std::string_view text) {
  constexpr size_t kMostFramingBytes = 16;
  auto value = std::make_shared<Value>();
  value->kind_ = Kind::kString;
  value->wire_.reserve(text.size() + kMostFramingBytes);
  value->Append(text);
  return value;
}

size_t Value::memory_bytes() const {
  constexpr size_t kAllocatorBytes = 64;
  if (!exists()) return 0;
  return sizeof(Value) + kAllocatorBytes + wire_.capacity() +
         (fields_.capacity() * sizeof(FieldSpans));
}

std::string_view Value::text() const { return resp::Cursor(wire_).Next().text; }

std::string_view Value::FindBulk(std::string_view name) const {
  for (const FieldSpans& field : fields_) {
    if (Slice(field.name) != name) continue;
    const uint32_t begin = field.name.begin + field.name.size + 2;
    return Slice({begin, field.text.begin + field.text.size + 2 - begin});
  }
  return {};
}

Value::Span Value::Append(std::string_view text) {
  resp::AppendBulk(wire_, text);
  return {static_cast<uint32_t>(wire_.size() - 2 - text.size()),
          static_cast<uint32_t>(text.size())};
}

}  // namespace freshet::gateway
