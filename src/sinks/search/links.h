#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sinks/search/bulk.h"
#include "sinks/search/client.h"

// A table's links, as an index with a document for each.
//
// A replay must find them exactly as of the checkpoint, or it would play out other cascades than
// the first time. So a commit stores its edits with the checkpoint, and only then makes them.
namespace freshet::search {

inline constexpr std::string_view kLinkIndexDefinition =
    R"("settings":{"number_of_shards":1,"auto_expand_replicas":"0-1"},)"
    R"("mappings":{"dynamic":false,"properties":{"head":{"type":"keyword","doc_values":false}}})";

// Edits are words with a space after each: an index, or + or - and a link in hexadecimal.
class LinkEdits {
 public:
  void Add(const std::string& index, std::string_view link, bool present);
  std::string Take();

  static void ToWrites(std::string_view edits, Writes& writes);

 private:
  std::string text_;
  std::string index_;
};

// As Sink::FindLinks. It sees what the index held when it was last refreshed.
std::optional<std::vector<std::vector<std::string>>> SearchLinks(
    Client& client, const std::string& index, std::span<const std::string> prefixes, size_t limit);

}  // namespace freshet::search
