#include "http/mapped_key.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "views/json.h"
#include "views/json_syntax.h"

namespace freshet::http {
namespace {

// Anybody may have written to Redis, so a field need not be what its column would hold.
ValueKind KindOfField(ValueKind kind, std::string_view text) {
  if (kind == ValueKind::kInteger) return ValueKind::kNumber;  // Which is checked as it is written.
  return kind == ValueKind::kBool && text != "t" && text != "f" ? ValueKind::kText : kind;
}

std::string HashJson(const View& view, resp::Cursor& reply, int64_t words, size_t& strays) {
  std::map<std::string_view, std::string_view> fields;
  for (; words > 0; words -= 2) {
    const std::string_view name = reply.Next().text;
    fields.emplace(name, reply.Next().text);
  }
  strays = fields.size();
  std::string out = "{";
  for (size_t i = 0; i < view.columns.size(); ++i) {
    const Column& column = view.schema->columns[view.columns[i]];
    out.append(i == 0 ? "" : ",").append(view.json_names[i]);
    if (const auto field = fields.find(column.name); field != fields.end()) {
      json::AppendValue(KindOfField(column.kind, field->second), Cell(field->second), out);
      --strays;
    } else {
      out.append("null");
    }
  }
  out.push_back('}');
  return out;
}

}  // namespace

MappedKey MappedKey::Find(const Served& served, std::string key) {
  MappedKey mapped{.key = std::move(key),
                   .freshness = served.RequireFlow(SinkKind::kRedis).exchange().freshness()};
  const Plan& plan = *mapped.freshness->plan;
  mapped.view = plan.Find(mapped.key, &mapped.values);
  if (mapped.view == nullptr && plan.dormant.Find(mapped.key) != PatternIndex::kNone) {
    throw HttpError(503, "the key's table has not been read from the database",
                    "try again; /v1/status says why if it lasts");
  }
  if (mapped.view == nullptr) {
    throw HttpError(400, "the key fits no template of `keys` that names a row",
                    "spell it as in Redis; /v1/cache lists the templates");
  }
  if (mapped.view->is_set()) {
    throw HttpError(400, "the key is a set, and holds no row", "read it with a Redis client");
  }
  return mapped;
}

std::optional<std::string> MappedKey::ValueJson(resp::Cursor reply, size_t* strays) const {
  const resp::Token head = reply.Next();
  if (view->entry.shape == Shape::kJson) {
    if (head.is_null()) return std::nullopt;
    return json::IsDocument(head.text) ? std::string(head.text) : json::Quoted(head.text);
  }
  if (head.number <= 0) return std::nullopt;
  size_t uncounted = 0;
  return HashJson(*view, reply, head.number, strays != nullptr ? *strays : uncounted);
}

}  // namespace freshet::http
