#include "gateway/reads/value.h"

#include <algorithm>
#include <new>
#include <vector>

#include "redis/resp.h"

namespace freshet::gateway {

// Gathers a value in memory that its thread reuses, and then copies it into one block.
class Value::Builder {
 public:
  static Builder& Empty() {
    constexpr size_t kKeptBytes = size_t{1} << 20;
    thread_local Builder builder;
    if (builder.wire_.capacity() > kKeptBytes) std::string().swap(builder.wire_);
    builder.wire_.clear();
    builder.fields_.clear();
    return builder;
  }

  Span Add(std::string_view text) {
    resp::AppendBulk(wire_, text);
    return {static_cast<uint32_t>(wire_.size() - 2 - text.size()),
            static_cast<uint32_t>(text.size())};
  }

  void AddField(std::string_view name, std::string_view text) {
    fields_.push_back({Add(name), Add(text)});
  }

  ValuePtr Build(Kind kind) const {
    const Value head(kind, fields_.size(), wire_.size());
    const size_t words = (head.block_bytes() / sizeof(uint64_t)) + 1;
    const auto block = std::make_shared_for_overwrite<uint64_t[]>(words);  // NOLINT(*-c-arrays)
    auto* value = new (block.get()) Value(kind, fields_.size(), wire_.size());
    auto* fields = reinterpret_cast<FieldSpans*>(value + 1);
    FieldSpans* end = std::uninitialized_copy(fields_.begin(), fields_.end(), fields);
    wire_.copy(reinterpret_cast<char*>(end), wire_.size());
    return {block, value};
  }

 private:
  std::string wire_;
  std::vector<FieldSpans> fields_;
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
