#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "sinks/search/client.h"

// Indexes and aliases, as the server has them.
namespace freshet::search {

// What the name of each index that this deployment makes starts with: `freshet.<name>.`.
std::string OwnIndexPrefix(const Config& config);

// `/<index>`, for a URL.
std::string PathOf(std::string_view index);

// From the server's description of an index: text that differs once it has been made again, or
// restored from a snapshot.
std::string UuidIn(Json about);

// The deployment's own indexes, and those that the configured names stand for, at one moment.
class Listing {
 public:
  Listing(Client& client, const Config& config);

  struct Index {
    std::string uuid;
    std::set<std::string, std::less<>> aliases;
  };

  const std::map<std::string, Index>& indexes() const { return indexes_; }
  std::string UuidOf(const std::string& index) const;  // Empty if there is no such index.
  bool IsOwn(std::string_view index) const { return index.starts_with(prefix_); }

  // The index called `name`, or those with that alias.
  std::vector<std::string> Resolve(std::string_view name) const;
  std::string UuidsBehind(std::string_view name) const;
  bool IsForeign(std::string_view name) const;

 private:
  std::string prefix_;
  std::map<std::string, Index> indexes_;
};

// `members` are those of the request's object. Does nothing if the index exists.
void CreateIndex(Client& client, const std::string& index, const std::string& members);
void DeleteIndex(Client& client, const std::string& index);
void RefreshIndex(Client& client, const std::string& index);

// Makes `alias` stand for `index` alone, in one step. An index called `alias` is deleted.
void MoveAlias(Client& client, const Listing& listing, const std::string& alias,
               const std::string& index);

// The next hits of a search, whose request has `members`. `cursor` is empty to start, and empty
// after the last. They are valid until the client's next request.
std::vector<Json> NextHits(Client& client, const std::string& index, std::string_view members,
                           std::string& cursor);
void EndScroll(Client& client, const std::string& cursor);

}  // namespace freshet::search
