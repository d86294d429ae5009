#include "gateway/reads/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <vector>

#include "redis/resp.h"

namespace freshet::gateway {

// Gathers a value's strings, which must last until it has copied them into one block.
class Value::Builder {
 public:
  // Its memory is the thread's, and reused.
  static Builder& Empty() {
    thread_local Builder builder;
    builder.texts_.clear();
    builder.wire_bytes_ = 0;
    return builder;
  }

  void Add(std::string_view text) {
    texts_.push_back(text);
    wire_bytes_ += fmt::format_int(text.size()).size() + text.size() + std::strlen("$\r\n\r\n");
  }

  void AddField(std::string_view name, std::string_view text) {
    Add(name);
    Add(text);
  }

  ValuePtr Build(Kind kind) const {
    const size_t field_count = texts_.size() / 2;
    const Value head(kind, field_count, wire_bytes_);
    const size_t words = (head.block_bytes() / sizeof(uint64_t)) + 1;
    const auto block = std::make_shared_for_overwrite<uint64_t[]>(words);  // NOLINT(*-c-arrays)
    auto* value = new (block.get()) Value(kind, field_count, wire_bytes_);
    auto* const fields = reinterpret_cast<FieldSpans*>(value + 1);
    char* const wire = reinterpret_cast<char*>(fields + field_count);
    char* end = wire;
    const auto write = [&](std::string_view text) {
      const fmt::format_int size(text.size());
      *end++ = '$';
      end = std::copy_n("\r\n", 2, std::copy_n(size.data(), size.size(), end));
      const Span span{static_cast<uint32_t>(end - wire), static_cast<uint32_t>(text.size())};
      end = std::copy_n("\r\n", 2, std::copy_n(text.data(), text.size(), end));
      return span;
    };
    if (kind == Kind::kString) write(texts_[0]);
    for (size_t i = 0; i < field_count; ++i) {
      new (fields + i) FieldSpans{write(texts_[2 * i]), write(texts_[(2 * i) + 1])};
    }
    return {block, value};
  }

 private:
  std::vector<std::string_view> texts_;
  size_t wire_bytes_ = 0;
};

const ValuePtr& Value::Absent() {
  static const ValuePtr absent = Builder().Build(Kind::kAbsent);
  return absent;
}

ValuePtr Value::FromReply(std::string_view reply) {
  resp::Cursor cursor(reply);
  const resp::Token head = cursor.Next();
  if (head.is_error()) return nullptr;
  if (head.is_null() || (head.type == '*' && head.number == 0)) return Absent();
  if (head.type != '*') return FromText(head.text);
  Builder& builder = Builder::Empty();
  while (!cursor.done()) {
    const std::string_view name = cursor.Next().text;
    builder.AddField(name, cursor.Next().text);
  }
  return builder.Build(Kind::kHash);
}

ValuePtr Value::FromRow(const View& view, Row row) {
  if (view.entry.shape == Shape::kJson) {
    std::string json;
    view.AppendJson(row, json);
    return FromText(json);
  }
  Builder& builder = Builder::Empty();
  for (const uint32_t column : view.columns) {
    if (row[column].has_value()) {
      builder.AddField(view.schema->columns[column].name, row[column].text());
    }
  }
  return builder.Build(Kind::kHash);
}

ValuePtr Value::FromText(std::string_view text) {
  Builder& builder = Builder::Empty();
  builder.Add(text);
  return builder.Build(Kind::kString);
}

size_t Value::memory_bytes() const {
  constexpr size_t kOwnershipBytes = 64;
  return exists() ? block_bytes() + kOwnershipBytes : 0;
}

std::string_view Value::text() const { return resp::Cursor(wire()).Next().text; }

std::string_view Value::FindBulk(std::string_view name) const {
  for (const FieldSpans& field : fields()) {
    if (Slice(field.name) != name) continue;
    const uint32_t begin = field.name.begin + field.name.size + 2;
    return Slice({begin, field.text.begin + field.text.size + 2 - begin});
  }
  return {};
}

}  // namespace freshet::gateway
