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

std::string JoinedKeyTemplate(const TableSchema& table) {
  std::vector<std::string> parts;
  parts.reserve(table.key.size());
  for (const uint32_t id : table.key) parts.push_back("{" + table.columns[id].name + "}");
  return Join(parts, ":");
}

// A default template ends with the names of the table's key, whatever characters those have.
TemplateParts ParseTemplateOf(const TableSchema& table, std::string_view text) {
  const std::string joined = JoinedKeyTemplate(table);
  const bool plain = std::ranges::all_of(table.key, [&](uint32_t id) {
    const std::string& name = table.columns[id].name;
    return name.find_first_of("{}") == name.npos && Trim(name) == name;
  });
  if (plain || !text.ends_with(joined)) return TemplateParts::Parse(text);
  text.remove_suffix(joined.size());
  const std::vector<std::string> blanks(table.key.size(), "{*}");
  TemplateParts parts = TemplateParts::Parse(std::string(text) + Join(blanks, ":"));
  parts.names.resize(parts.names.size() - blanks.size());
  for (const uint32_t id : table.key) parts.names.push_back(table.columns[id].name);
  return parts;
}

// NOLINTBEGIN(misc-no-recursion): as deep as embeds nest
class Binder {
 public:
  Binder(const Scope& scope, const KeyEntry& entry, const TableSchema& table)
      : scope_(scope), config_(scope.config), entry_(entry), table_(table) {}

  View Bind() const {
    ColumnIds key_columns;
    KeyPattern pattern =
        BindTemplate({KeyTemplateOf(config_, entry_, table_), entry_.key.line}, key_columns);
    View view{.pattern = std::move(pattern), .entry = entry_, .key_columns = key_columns};
    view.identity = key_columns;
    if (entry_.is_set()) BindMember(view);
    CheckIdentity(view.identity);
    view.primary = Includes(table_.key, view.identity) && Includes(view.identity, table_.key);
    view.backfilled = !entry_.on_demand && entry_.shape != Shape::kStream &&
                      entry_.shape != Shape::kChannel &&
                      (config_.backfill.enabled || entry_.is_set());
    BindContent(view);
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
    const auto excluded = scope_.excluded.find(table_.name);
    return excluded != scope_.excluded.end() && std::ranges::count(excluded->second, column) > 0;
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

  KeyPattern BindTemplate(const Name& text, ColumnIds& columns) const {
    const TemplateParts parts = At(text.line, [&] { return ParseTemplateOf(table_, text.text); });
    std::vector<Name> names;
    names.reserve(parts.names.size());
    for (const std::string& name : parts.names) names.push_back({name, text.line});
    columns = Resolve(names);
    std::vector<bool> integers;
    for (const uint32_t id : columns) {
      integers.push_back(table_.columns[id].kind == ValueKind::kInteger);
    }
    return At(text.line, [&] { return KeyPattern(parts.literals, integers); });
  }

  void BindMember(View& view) const {
    const bool given = !entry_.member.text.empty();
    view.member =
        BindTemplate(given ? entry_.member : Name{JoinedKeyTemplate(table_), entry_.key.line},
                     view.member_columns);
    for (const uint32_t id : view.member_columns) {
      if (!Includes(view.identity, {id})) view.identity.push_back(id);
    }
    if (entry_.shape != Shape::kSortedSet) return;
    view.score = Resolve({entry_.score})[0];
    const Column& column = table_.columns[*view.score];
    const std::string& type = column.base_type.empty() ? column.sql_type : column.base_type;
    const bool time = (type.starts_with("date") || type.starts_with("timestamp")) &&
                      !type.ends_with("range") && !type.ends_with("]");
    if (column.kind != ValueKind::kInteger && column.kind != ValueKind::kNumber && !time) {
      throw config_.ErrorAt(
          entry_.score.line,
          fmt::format("`{}` is of type {}, so it cannot be a score", column.name, column.sql_type),
          "name a column of numbers, dates or timestamps");
    }
  }

  bool IsUnique(const ColumnIds& columns) const {
    const auto within = [&](const ColumnIds& index) { return Includes(columns, index); };
    return within(table_.key) || std::ranges::any_of(table_.unique_indexes, within);
  }

  void NeedOldValues(const ColumnIds& columns, int line, const std::string& what) const {
    if (!table_.lacks_old_values || Includes(table_.key, columns)) return;
    throw config_.ErrorAt(
        line, fmt::format("{} needs old values: {}", what, table_.lacks_old_values->cause()),
        table_.lacks_old_values->cure());
  }

  void CheckIdentity(const ColumnIds& identity) const {
    if (!entry_.style && !entry_.is_feed() && !IsUnique(identity)) {
      const bool set = entry_.is_set();
      throw config_.ErrorAt(
          entry_.key.line,
          fmt::format("two rows of `{}` could share the {} `{}`", table_.name,
                      set ? "member" : "key", (set ? entry_.member : entry_.key).text),
          fmt::format("name each column of a unique index in it, as `{}` does",
                      set || !entry_.index.empty() ? JoinedKeyTemplate(table_)
                                                   : KeyTemplateOf(config_, {}, table_)));
    }
    NeedOldValues(identity, entry_.key.line, fmt::format("the key `{}`", entry_.key.text));
  }

  ColumnIds ValueColumns() const {
    if (entry_.style || entry_.is_set() || !entry_.columns.empty()) return Resolve(entry_.columns);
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

  // All that does not depend on what names the view's rows.
  void BindContent(View& view) const {
    view.columns = ValueColumns();
    std::set<uint32_t> inputs(view.identity.begin(), view.identity.end());
    if (view.score) inputs.insert(*view.score);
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
    for (const EmbedEntry& embed : entry_.embeds) {
      const std::string name = json::Quoted(embed.field.text) + ":";
      if (std::ranges::count(view.json_names, name) > 0) {
        throw config_.ErrorAt(embed.field.line,
                              fmt::format("the embed `{}` has the name of a column of `{}`",
                                          embed.field.text, table_.name),
                              "give it another name, or leave the column out with `columns`");
      }
      view.json_names.push_back(name);
      const ColumnIds& outer = view.embeds.emplace_back(BindEmbed(embed)).outer_columns;
      inputs.insert(outer.begin(), outer.end());
    }
    view.inputs.assign(inputs.begin(), inputs.end());
    view.definition = Definition(view);
  }

  View BindEmbed(const EmbedEntry& embed) const {
    const KeyEntry entry{.key = embed.field,
                         .table = embed.table,
                         .shape = Shape::kJson,
                         .columns = embed.columns,
                         .where = embed.where,
                         .embeds = embed.embeds};
    const Binder inner(scope_, entry, scope_.table(embed.table.text));
    View view{.pattern = KeyPattern({embed.field.text}, {}),
              .entry = entry,
              .field = embed.field.text,
              .many = embed.many};
    for (const auto& [own, outer] : embed.match) {
      view.key_columns.push_back(inner.Resolve({own})[0]);
      view.outer_columns.push_back(Resolve({outer})[0]);
    }
    view.identity = view.key_columns;
    if (!embed.many && !inner.IsUnique(view.identity)) {
      throw config_.ErrorAt(
          embed.field.line,
          fmt::format("several rows of `{}` could match the embed `{}`", embed.table.text,
                      view.field),
          "add `many: true` for a list of them, or match each column of a unique index");
    }
    inner.NeedOldValues(view.identity, embed.field.line, fmt::format("the embed `{}`", view.field));
    inner.BindContent(view);
    return view;
  }

  // Stored, so an entry that uses nothing new must keep the definition that it has had.
  std::string Definition(const View& view) const {
    Key facts{config_.source.database, table_.name, table_.fingerprint,
              fmt::format("{} {} {}", static_cast<int>(entry_.shape), entry_.on_demand,
                          entry_.ttl.count())};
    const auto add = [&](const std::string& what, const ColumnIds& ids) {
      for (const uint32_t id : ids) facts.push_back(what + " " + table_.columns[id].name);
    };
    add("key", view.key_columns);
    add("value", view.columns);
    for (const Filter& filter : view.filters) {
      facts.push_back(fmt::format("where {} {} {}", table_.columns[filter.column].name,
                                  filter.any_value, filter.null));
      facts.push_back(Pack(filter.values));
    }
    if (view.member) add("member " + view.member->text(), view.member_columns);
    if (view.score) add("score", {*view.score});
    for (const View& embed : view.embeds) {
      add(fmt::format("embed {} {} {}", embed.field, embed.many, embed.definition),
          embed.outer_columns);
    }
    if (!entry_.variant.empty()) facts.push_back("variant " + entry_.variant);
    return HashHex(Pack(facts));
  }

  const Scope& scope_;
  const Config& config_;
  const KeyEntry& entry_;
  const TableSchema& table_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

uint32_t ResolveColumn(const Config& config, const TableSchema& table, const Name& name) {
  if (const auto id = table.FindColumn(name.text)) return *id;
  std::vector<std::string> names;
  names.reserve(table.columns.size());
  for (const Column& column : table.columns) names.push_back(column.name);
  throw config.ErrorAt(name.line, fmt::format("`{}` has no column `{}`", table.name, name.text),
                       fmt::format("did you mean `{}`?", Nearest(name.text, names)));
}

std::string KeyTemplateOf(const Config& config, const KeyEntry& entry, const TableSchema& table) {
  const std::string& given = entry.key.text;
  if (!entry.index.empty()) {
    const std::string index = entry.index == "*" ? Lower(table.name) : entry.index;
    return TemplateLiteral(index) + "/" + (given.empty() ? JoinedKeyTemplate(table) : given);
  }
  if (!given.empty()) return given;
  if (entry.shape == Shape::kEvents) return JoinedKeyTemplate(table);
  if (entry.is_feed()) return TemplateLiteral(config.name + "." + table.name);
  return TemplateLiteral(table.name) + ":" + JoinedKeyTemplate(table);
}

View BindEntry(const Scope& scope, const KeyEntry& entry, const TableSchema& table) {
  return Binder(scope, entry, table).Bind();
}

}  // namespace freshet
