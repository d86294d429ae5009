#include "sinks/search/cluster.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "views/json.h"

namespace freshet::search {
namespace {

constexpr size_t kLongestNameList = 2000;  // A request's first line may have 4,096 bytes.

}  // namespace

std::string OwnIndexPrefix(const Config& config) {
  // With no dot in it, no deployment's prefix starts with another's.
  std::string name = Lower(config.name);
  std::ranges::replace(name, '.', '_');
  if (name != config.name) name += "-" + HashHex(config.name).substr(0, 8);
  return fmt::format("freshet.{}.", name);
}

std::string PathOf(std::string_view index) { return "/" + PercentEncoded(index); }

// A snapshot that is restored over an index leaves it its UUID, and gives it a new history.
std::string UuidIn(Json about) {
  return fmt::format("{}{}", TextAt(about, "/settings/index/uuid"),
                     TextAt(about, "/settings/index/history/uuid"));
}

Listing::Listing(Client& client, const Config& config) : prefix_(OwnIndexPrefix(config)) {
  std::vector<std::string> lists{prefix_ + "*"};
  for (const auto& [name, index] : config.search->indexes) {
    if (lists.back().size() > kLongestNameList) {
      lists.push_back(PercentEncoded(name));
    } else {
      lists.back() += "," + PercentEncoded(name);
    }
  }
  for (const std::string& list : lists) {
    const Json reply =
        client.Call("GET", fmt::format("/{}?ignore_unavailable=true&expand_wildcards=all&"
                                       "filter_path=*.aliases,*.settings.index.uuid,"
                                       "*.settings.index.history.uuid",
                                       list));
    for (const auto& [name, about] : MembersAt(reply, "")) {
      Index& index = indexes_[std::string(name)];
      index.uuid = UuidIn(about);
      for (const auto& [alias, options] : MembersAt(about, "/aliases"))
        index.aliases.emplace(alias);
    }
  }
}

std::string Listing::UuidOf(const std::string& index) const {
  const auto found = indexes_.find(index);
  return found == indexes_.end() ? "" : found->second.uuid;
}

std::vector<std::string> Listing::Resolve(std::string_view name) const {
  std::vector<std::string> found;
  for (const auto& [index, about] : indexes_) {
    if (index == name || about.aliases.contains(name)) found.push_back(index);
  }
  return found;
}

std::string Listing::UuidsBehind(std::string_view name) const {
  std::string uuids;
  for (const std::string& index : Resolve(name)) uuids += UuidOf(index);
  return uuids;
}

bool Listing::IsForeign(std::string_view name) const {
  return !std::ranges::all_of(Resolve(name), [&](const auto& index) { return IsOwn(index); });
}

void CreateIndex(Client& client, const std::string& index, const std::string& members) {
  client.Send("PUT", PathOf(index), "{" + members + "}");
  if (!client.ok() && client.ErrorType() != "resource_already_exists_exception") {
    throw client.Failure();
  }
}

void DeleteIndex(Client& client, const std::string& index) {
  // A snapshot under way refuses it, and then a later tidying takes the index.
  if (client.Send("DELETE", PathOf(index)) != 404 && !client.ok() &&
      client.ErrorType() != "snapshot_in_progress_exception") {
    throw client.Failure();
  }
}

void RefreshIndex(Client& client, const std::string& index) {
  const Json reply = client.Call("POST", PathOf(index) + "/_refresh?ignore_unavailable=true");
  if (NumberAt(reply, "/_shards/failed") == 0) return;
  throw Error(ErrorKind::kUnavailable, fmt::format("a shard of {} cannot be refreshed", index),
              "check the cluster's health");
}

void MoveAlias(Client& client, const Listing& listing, const std::string& alias,
               const std::string& index) {
  const auto action = [&](std::string_view verb, const std::string& on) {
    return fmt::format(R"({{"{}":{{"index":{},"alias":{}}}}})", verb, json::Quoted(on),
                       json::Quoted(alias));
  };
  std::vector<std::string> actions{action("add", index)};
  for (const std::string& holder : listing.Resolve(alias)) {
    if (holder == alias) {
      actions.push_back(fmt::format(R"({{"remove_index":{{"index":{}}}}})", json::Quoted(alias)));
    } else if (holder != index) {
      actions.push_back(action("remove", holder));
    }
  }
  client.Call("POST", "/_aliases", fmt::format(R"({{"actions":[{}]}})", Join(actions, ",")));
}

std::vector<Json> NextHits(Client& client, const std::string& index, std::string_view members,
                           std::string& cursor) {
  const Json reply =
      cursor.empty()
          ? client.Call("POST",
                        PathOf(index) + "/_search?scroll=5m&allow_partial_search_results=false",
                        fmt::format(R"({{"size":2000,"sort":["_doc"],{}}})", members))
          : client.Call("POST", "/_search/scroll",
                        fmt::format(R"({{"scroll":"5m","scroll_id":{}}})", json::Quoted(cursor)));
  if (NumberAt(reply, "/_shards/failed") != 0) {
    throw Error(ErrorKind::kUnavailable, fmt::format("a shard of {} cannot be read", index),
                "check the cluster's health");
  }
  cursor = TextAt(reply, "/_scroll_id");
  std::vector<Json> hits = ItemsAt(reply, "/hits/hits");
  if (hits.empty()) EndScroll(client, std::exchange(cursor, {}));
  return hits;
}

void EndScroll(Client& client, const std::string& cursor) {
  if (cursor.empty()) return;
  // If this is refused, it expires.
  client.SendOnce("DELETE", "/_search/scroll",
                  fmt::format(R"({{"scroll_id":{}}})", json::Quoted(cursor)));
}

}  // namespace freshet::search
