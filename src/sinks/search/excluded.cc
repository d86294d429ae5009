#include "sinks/search/excluded.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "core/text.h"
#include "sinks/search/client.h"
#include "sinks/search/cluster.h"

namespace freshet::search {
namespace {

// Appends the names, with dots, that excluded columns would have in a document.
// NOLINTNEXTLINE(misc-no-recursion)
void ListExcludedFields(const Config& config, const std::string& table,
                        const std::vector<EmbedEntry>& embeds, const std::string& prefix,
                        std::vector<std::string>& fields) {
  for (const TableRule& rule : config.tables) {
    if (rule.table.text != table) continue;
    for (const Name& column : rule.exclude) {
      const auto takes_its_name = [&](const EmbedEntry& e) { return e.field.text == column.text; };
      if (std::ranges::none_of(embeds, takes_its_name)) fields.push_back(prefix + column.text);
    }
  }
  for (const EmbedEntry& embed : embeds) {
    ListExcludedFields(config, embed.table.text, embed.embeds, prefix + embed.field.text + ".",
                       fields);
  }
}

bool IsMapped(Json mapping, std::string_view field) {
  for (const std::string_view name : Split(field, '.')) {
    if (mapping["properties"][name].get(mapping) != simdjson::SUCCESS) return false;
  }
  return true;
}

}  // namespace

void RequireNoExcludedColumn(const Config& config, std::string_view index) {
  std::vector<std::string> fields;
  for (const KeyEntry& entry : config.keys) {
    if (entry.index == index)
      ListExcludedFields(config, entry.table.text, entry.embeds, "", fields);
  }
  if (fields.empty()) return;
  Client client(*config.search);
  client.SendOnce("GET", PathOf(index) + "/_mapping");
  if (!client.ok()) throw client.Failure();
  for (const auto& [name, described] : MembersAt(client.Parse(), "")) {
    Json mapping;
    if (described["mappings"].get(mapping) != simdjson::SUCCESS) throw client.Unreadable();
    for (const std::string& field : fields) {
      if (!IsMapped(mapping, field)) continue;
      throw Error(ErrorKind::kConfig,
                  fmt::format("the index `{}` still has `{}`, which is excluded", index, field),
                  "wait for its rebuild; or take the field out of `mappings`; or, where there are "
                  "no rebuilds, delete the index");
    }
  }
}

}  // namespace freshet::search
