#include "sinks/search/read_back.h"

#include <fmt/core.h>

#include "core/text.h"
#include "sinks/search/cluster.h"
#include "sinks/search/documents.h"
#include "views/json.h"

namespace freshet::search {
namespace {

// Each document as it was written, refreshed or not; empty if there is none. Valid until the
// client's next request.
std::vector<std::string_view> FetchSources(Client& client, const std::string& index,
                                           std::span<const std::string> ids,
                                           std::string_view options = "") {
  std::vector<std::string_view> sources;
  if (ids.empty()) return sources;
  std::string body = R"({"ids":[)";
  for (const std::string& id : ids) body += json::Quoted(id) + ",";
  body.back() = ']';
  client.Send("POST", fmt::format("{}/_mget{}", PathOf(index), options), body + "}");
  if (!client.ok()) throw client.Failure();
  try {
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document reply = parser.iterate(client.Padded());
    for (simdjson::ondemand::object found : reply["docs"]) {
      sources.emplace_back();
      for (simdjson::ondemand::field field : found) {
        if (field.key() == "_source") {
          sources.back() = Trim(simdjson::to_json_string(field.value()).value());
        } else if (field.key() == "error") {
          throw Error(ErrorKind::kUnavailable, fmt::format("the index {} cannot be read", index),
                      "check the cluster's health");
        }
      }
    }
  } catch (const simdjson::simdjson_error&) {
    throw client.Unreadable();
  }
  if (sources.size() != ids.size()) throw client.Unreadable();
  return sources;
}

std::vector<std::string> NextNames(Client& client, const Generation& live, std::string& scroll) {
  if (scroll.empty()) RefreshIndex(client, live.index);
  std::vector<std::string> names;
  std::vector<std::string> digests;
  for (const Json hit : NextHits(client, live.index, R"("_source":false)", scroll)) {
    if (auto name = NameOfId(TextAt(hit, "/_id"), live.hex)) {
      names.push_back(std::move(*name));
    } else {
      digests.emplace_back(TextAt(hit, "/_id"));
    }
  }
  simdjson::dom::parser parser;
  for (const std::string_view source :
       FetchSources(client, live.index, digests, fmt::format("?_source_includes={}", kKeyField))) {
    std::string_view digits;
    if (parser.parse(std::string(source))[kKeyField].get(digits) != simdjson::SUCCESS) continue;
    if (auto name = Unhex(digits)) names.push_back(std::move(*name));
  }
  return names;
}

}  // namespace

std::vector<Drift> CompareDocuments(Client& client, const Layout& layout, const View& view,
                                    std::span<const Row> rows) {
  std::vector<Drift> drifts(rows.size(), Drift::kMissing);
  const auto target = layout.targets.find(view.entry.index);
  if (target == layout.targets.end() || !target->second.live.exists()) return drifts;
  std::vector<std::string> ids(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    MakeId(NameOfKey(view.KeyFor(rows[i])), HasHexIds(view), ids[i]);
  }
  const std::vector<std::string_view> stored = FetchSources(client, target->second.live.index, ids);
  DocumentMaker maker;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (stored[i].empty()) continue;
    maker.Make(view, view.KeyFor(rows[i]), rows[i]);
    drifts[i] = maker.document() == stored[i] ? Drift::kNone : Drift::kDifferent;
  }
  return drifts;
}

std::vector<Row> RecallRows(Client& client, const Layout& layout, const View& view,
                            std::span<const std::string> keys, Arena& arena) {
  std::vector<Row> rows(keys.size());
  const auto target = layout.targets.find(view.entry.index);
  if (target == layout.targets.end() || !target->second.live.exists()) return rows;
  std::vector<std::string> ids(keys.size());
  std::vector<bool> has_key_field(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    has_key_field[i] = MakeId(NameOfKey(keys[i]), HasHexIds(view), ids[i]);
  }
  const std::vector<std::string_view> stored = FetchSources(client, target->second.live.index, ids);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (stored[i].empty()) continue;
    // The key's field is the first, and filtering it out on the server would round numbers.
    const std::string_view members =
        stored[i].substr(has_key_field[i] ? stored[i].find(',') + 1 : 1);
    Cell* const row = arena.Make<Cell>(view.schema->columns.size());
    try {
      json::ParseObject("{" + std::string(members), *view.schema, view.columns, arena, row);
      rows[i] = row;
    } catch (const Error&) {  // It has other columns, so it cannot be had.
    }
  }
  return rows;
}

// A cursor is `<name>/<scroll>`: the index that is being read, or is next, and how far.
std::vector<std::string> ScanDocuments(Client& client, const Layout& layout,
                                       const std::string& prefix, std::string& cursor) {
  const auto wanted = [&](const auto& target) {
    const std::string start = target.first + "/";
    return target.second.live.exists() && (start.starts_with(prefix) || prefix.starts_with(start));
  };
  const auto end = layout.targets.end();
  auto target = std::find_if(layout.targets.lower_bound(IndexOfKey(cursor)), end, wanted);
  std::vector<std::string> keys;
  std::string scroll;
  if (target != end) {
    if (target->first == IndexOfKey(cursor)) scroll = NameOfKey(cursor);
    for (const std::string& name : NextNames(client, target->second.live, scroll)) {
      std::string key = target->first + "/" + name;
      if (key.starts_with(prefix)) keys.push_back(std::move(key));
    }
    if (scroll.empty()) target = std::find_if(std::next(target), end, wanted);
  }
  cursor = target == end ? "" : target->first + "/" + scroll;
  return keys;
}

}  // namespace freshet::search
