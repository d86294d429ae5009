#include "views/binding.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "views/json.h"

namespace freshet {
namespace {

bool Includes(const ColumnIds& all, const ColumnIds& some) {
  return std::ranges::all_of(some, [&](uint32_t id) { return std::ranges::count(all, id) > 0; });
}

class Binder {
 public:
  Binder(const Config& config, const KeyEntry& entry, const TableSchema& table,
         const std::vector<std::string>& excluded)
      : config_(config), entry_(entry), table_(table), excluded_(excluded) {}

  View Bind() const {
    TemplateParts parts =
        At(entry_.key.line, [&] { return TemplateParts::Parse(KeyTemplateOf(entry_, table_)); });
    std::vector<Name> names;
    names.reserve(parts.names.size());
    for (const std::string& name : parts.names) names.push_back({name, entry_.key.line});
    const ColumnIds key_columns = Resolve(names);
    CheckKey(key_columns);
    std::vector<bool> integers;
    for (const uint32_t id : key_columns) {
      integers.push_back(table_.columns[id].kind == ValueKind::kInteger);
    }

    View view{.pattern = At(entry_.key.line, [&] { return KeyPattern(parts.literals, integers); }),
              .entry = entry_,
              .key_columns = key_columns,
              .columns = ValueColumns(),
              .primary = Includes(table_.key, key_columns) && Includes(key_columns, table_.key)};
    std::set<uint32_t> inputs(key_columns.begin(), key_columns.end());
    for (const uint32_t id : view.columns) {
      inputs.insert(id);
      view.json_names.push_back(json::Quoted(table_.columns[id].name) + ":");
    }
    for (const Condition& condition : entry_.where) {
      const uint32_t id = Resolve({condition.column})[0];
      inputs.insert(id);
      view.filters.push_back(
          At(condition.column.line, [&] { return Filter::Bind(condition, table_, id); }));
    }
    view.inputs.assign(inputs.begin(), inputs.end());
    view.definition = Definition(view);
    return view;
  }

 private:
  template <typename Step>
  auto At(int line, Step step) const -> decltype(step()) {
    try {
      return step();
    } catch (const Error& error) {
      throw config_.ErrorAt(line, error.cause(), error.cure());
    }
  }

  bool IsExcluded(const std::string& column) const {
    return std::ranges::count(excluded_, column) > 0;
  }

  ColumnIds Resolve(const std::vector<Name>& names) const {
    ColumnIds ids;
    for (const Name& name : names) {
      const uint32_t id = ResolveColumn(config_, table_, name);
      if (IsExcluded(name.text)) {
        throw config_.ErrorAt(
            name.line, fmt::format("`{}.{}` is excluded under `tables`", table_.name, name.text),
            "remove it here or there");
      }
      if (std::ranges::count(ids, id) > 0) {
        throw config_.ErrorAt(name.line, fmt::format("`{}` is named twice", name.text),
                              "keep one of them");
      }
      ids.push_back(id);
    }
    return ids;
  }

  void CheckKey(const ColumnIds& key_columns) const {
    const auto within_key = [&](const ColumnIds& index) { return Includes(key_columns, index); };
    if (!entry_.style && !within_key(table_.key) &&
        std::ranges::none_of(table_.unique_indexes, within_key)) {
      throw config_.ErrorAt(
          entry_.key.line,
          fmt::format("two rows of `{}` could share the key `{}`", table_.name, entry_.key.text),
          fmt::format("name each column of a unique index in it, as `{}` does",
                      KeyTemplateOf({}, table_)));
    }
    if (table_.lacks_old_values && !Includes(table_.key, key_columns)) {
      throw config_.ErrorAt(entry_.key.line,
                            fmt::format("the key `{}` needs old values: {}", entry_.key.text,
                                        table_.lacks_old_values->cause()),
                            table_.lacks_old_values->cure());
    }
  }

  ColumnIds ValueColumns() const {
    if (entry_.style || !entry_.columns.empty()) return Resolve(entry_.columns);
    ColumnIds ids;
    for (uint32_t id = 0; id < table_.columns.size(); ++id) {
      if (!table_.columns[id].hidden && !IsExcluded(table_.columns[id].name)) ids.push_back(id);
    }
    if (ids.empty()) {
      throw config_.ErrorAt(entry_.table.line,
                            fmt::format("every column of `{}` is excluded", table_.name),
                            "remove the entry, or exclude fewer columns");
    }
    return ids;
  }

  std::string Definition(const View& view) const {
    Key facts{config_.source.database, table_.name, table_.fingerprint,
              fmt::format("{} {} {}", static_cast<int>(entry_.shape), entry_.on_demand,
                          entry_.ttl.count())};
    for (const uint32_t id : view.key_columns) facts.push_back("key " + table_.columns[id].name);
    for (const uint32_t id : view.columns) facts.push_back("value " + table_.columns[id].name);
    for (const Filter& filter : view.filters) {
      facts.push_back(fmt::format("where {} {} {}", table_.columns[filter.column].name,
                                  filter.any_value, filter.null));
      facts.push_back(Pack(filter.values));
    }
    return HashHex(Pack(facts));
  }

  const Config& config_;
  const KeyEntry& entry_;
  const TableSchema& table_;
  const std::vector<std::string>& excluded_;
};

}  // namespace

uint32_t ResolveColumn(const Config& config, const TableSchema& table, const Name& name) {
  if (const auto id = table.FindColumn(name.text)) return *id;
  std::vector<std::string> names;
  names.reserve(table.columns.size());
  for (const Column& column : table.columns) names.push_back(column.name);
  throw config.ErrorAt(name.line, fmt::format("`{}` has no column `{}`", table.name, name.text),
                       fmt::format("did you mean `{}`?", Nearest(name.text, names)));
}

std::string KeyTemplateOf(const KeyEntry& entry, const TableSchema& table) {
  if (!entry.key.text.empty()) return entry.key.text;
  std::string text = TemplateLiteral(table.name);
  for (const uint32_t id : table.key) text += ":{" + table.columns[id].name + "}";
  return text;
}

View BindEntry(const Config& config, const KeyEntry& entry, const TableSchema& table,
               const std::vector<std::string>& excluded) {
  return Binder(config, entry, table, excluded).Bind();
}

}  // namespace freshet
