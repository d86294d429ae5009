#include "sinks/search/mappings.h"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "core/text.h"
#include "sinks/search/documents.h"
#include "views/json.h"
#include "views/json_object.h"

namespace freshet::search {
namespace {

constexpr size_t kDefaultFieldLimit = 1000;
constexpr std::string_view kKeywordType = R"({"type":"keyword","ignore_above":256})";
// The second is how the databases print a time. The others are for queries.
constexpr std::string_view kDateFormats =
    "strict_date_optional_time||"
    "uuuu-MM-dd HH:mm:ss[.SSSSSS][.SSSSS][.SSSS][.SSS][.SS][.S][X]||epoch_millis";

SearchMapping Typed(std::string_view type, std::map<std::string, std::string> members = {}) {
  members["type"] = json::Quoted(type);
  return {.members = std::move(members)};
}

// Kept in the document, whatever its shape, and not searched.
SearchMapping Opaque() { return Typed("object", {{"enabled", "false"}}); }

SearchMapping MappingOfColumn(const Column& column) {
  const std::string type = Lower(column.base_type.empty() ? column.sql_type : column.base_type);
  const std::string_view word = std::string_view(type).substr(0, type.find_first_of("( "));
  const auto is = [&](std::initializer_list<std::string_view> words) {
    return !type.ends_with("[]") && std::ranges::count(words, word) > 0;
  };
  switch (column.kind) {
    case ValueKind::kInteger: {
      const bool wide = type == "bit(64)" || is({"xid8"}) ||
                        (is({"bigint"}) && type.find("unsigned") != type.npos);
      return Typed(wide ? "unsigned_long" : "long");
    }
    case ValueKind::kNumber:
      return Typed("double", {{"ignore_malformed", "true"}});
    case ValueKind::kBool:
      return Typed("boolean");
    case ValueKind::kJson:
      return Opaque();
    case ValueKind::kBinary:
    case ValueKind::kText:
      break;
  }
  if (is({"date", "datetime", "timestamp", "timestamptz"})) {
    return Typed("date", {{"format", json::Quoted(kDateFormats)}, {"ignore_malformed", "true"}});
  }
  if (column.kind == ValueKind::kBinary || is({"uuid", "time", "inet", "inet4", "inet6"})) {
    return Typed("keyword", {{"ignore_above", "256"}});
  }
  return Typed("text", {{"fields", fmt::format(R"({{"keyword":{}}})", kKeywordType)}});
}

// Fills in the fields that `mapping` does not give. Returns at least how many there are in all.
size_t CompleteMapping(const View& view, SearchMapping& mapping) {
  size_t fields = 2 * view.columns.size();
  for (const uint32_t id : view.columns) {
    const Column& column = view.schema->columns[id];
    // A record without a schema does not say what type its nulls have.
    if (!column.sql_type.empty())
      mapping.properties.try_emplace(column.name, MappingOfColumn(column));
  }
  for (const View& embed : view.embeds) {
    SearchMapping& inner = mapping.properties[embed.field];
    const auto type = inner.members.find("type");
    if (type == inner.members.end() || type->second == R"("object")" ||
        type->second == R"("nested")") {
      fields += 1 + CompleteMapping(embed, inner);
    }
  }
  return fields;
}

std::string ObjectOf(const std::map<std::string, std::string>& members) {
  JsonObject object;
  for (const auto& [name, value] : members) object.Raw(name, value);
  return object.Finish();
}

std::string RenderMapping(const SearchMapping& mapping) {
  std::map<std::string, std::string> properties;
  for (const auto& [name, field] : mapping.properties) properties[name] = RenderMapping(field);
  std::map<std::string, std::string> members = mapping.members;
  if (!properties.empty()) members["properties"] = ObjectOf(properties);
  return ObjectOf(members);
}

}  // namespace

std::string IndexDefinition(const View& view, const SearchIndex& given) {
  SearchIndex index = given;
  const size_t fields = CompleteMapping(view, index.mappings);
  if (std::ranges::any_of(view.key_columns, [&](uint32_t id) {
        return view.schema->columns[id].kind != ValueKind::kInteger;
      })) {
    index.mappings.properties.try_emplace(std::string(kKeyField), Opaque());
  }
  // For a column that comes later: a first value that looks like a date would refuse the others.
  index.mappings.members.try_emplace("date_detection", "false");
  if (fields > kDefaultFieldLimit / 2) {
    index.settings.try_emplace("index.mapping.total_fields.limit",
                               std::to_string(fields + kDefaultFieldLimit));
  }
  return fmt::format(R"("settings":{},"mappings":{})", ObjectOf(index.settings),
                     RenderMapping(index.mappings));
}

std::string AddedMappings(const View& view, const std::set<std::string, std::less<>>& known) {
  SearchMapping mapping;
  CompleteMapping(view, mapping);
  std::erase_if(mapping.properties, [&](const auto& field) { return known.contains(field.first); });
  return mapping.properties.empty() ? "" : RenderMapping(mapping);
}

}  // namespace freshet::search
