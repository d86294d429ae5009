#include "http/mapped_key.h"

#include <fmt/core.h>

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
  const auto column = [&](size_t i) -> const Column& {
    return view.schema->columns[view.columns[i]];
  };
  const size_t width = view.columns.size();
  std::vector<Cell> cells(width, Cell::Null());
  size_t bytes = 0;
  // Fields mostly come in the order of the columns, so each search starts after the last find.
  for (size_t at = 0; words > 0; words -= 2) {
    const std::string_view name = reply.Next().text;
    const std::string_view value = reply.Next().text;
    size_t tried = 0;
    for (; tried < width && column(at).name != name; ++tried) at = (at + 1) % width;
    if (tried == width) {
      ++strays;
      continue;
    }
    cells[at] = Cell(value);
    bytes += name.size() + value.size() + sizeof R"("":"",)";
  }
  std::string out;
  out.reserve(bytes);
  for (size_t i = 0; i < width; ++i) {
    out.push_back(i == 0 ? '{' : ',');
    out.append(view.json_names[i]);
    json::AppendValue(KindOfField(column(i).kind, cells[i].text()), cells[i], out);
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
