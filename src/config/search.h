#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/endpoint.h"

// The `search` section. Its entries are in a SinkSection; docs/search.md describes the options.
namespace freshet {

// The mapping of an index or of one field.
struct SearchMapping {                         // NOLINT(misc-no-recursion)
  std::map<std::string, std::string> members;  // All but `properties`, each as JSON.
  std::map<std::string, SearchMapping> properties;
};

struct SearchIndex {
  SearchMapping mappings;                       // Laid over those made from column types.
  std::map<std::string, std::string> settings;  // JSON, by full name: index.number_of_shards.
};

struct SearchConfig {
  Endpoint endpoint;  // Its `database` is a path to put before each request's.
  // In place of a user: the encoded form, as Elasticsearch gives it. The file is read at each use.
  std::string api_key;
  std::string api_key_file;
  std::map<std::string, SearchIndex, std::less<>> indexes;  // By KeyEntry::index.
};

// Both throw kConfig.
Endpoint ParseSearchUrl(const std::string& url);
void CheckIndexName(std::string_view index);

}  // namespace freshet
