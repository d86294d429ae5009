#include "views/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.h"
#include "views/binding.h"

namespace freshet {
namespace {

// Calls `visit` with each embed of a view or an entry, at any depth.
template <typename Outer, typename Visit>
void ForEachEmbed(Outer& outer, const Visit& visit) {  // NOLINT(misc-no-recursion)
  for (auto& embed : outer.embeds) {
    visit(embed);
    ForEachEmbed(embed, visit);
  }
}

void AddDormant(const KeyEntry& entry, Plan& plan) {
  if (entry.is_feed() || !entry.index.empty()) return;
  if (entry.table.text == "*") {
    if (entry.write != WriteMode::kNone) plan.dormant.Add(KeyPattern::FromText("{*}"));
    return;
  }
  try {
    (entry.style ? plan.dormant_rules : plan.dormant)
        .Add(KeyPattern::FromText(
            entry.key.text.empty() ? TemplateLiteral(entry.table.text) + ":{*}" : entry.key.text));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): binding the entry reports it
  }
}

class Planner {
 public:
  Planner(const Config& config, const Catalog& catalog) : config_(config) {
    for (const TableSchema& table : catalog) catalog_[table.name] = &table;
    plan_.keeps_links = config.sink != SinkKind::kKafka && config.sink != SinkKind::kKurrentDb;
  }

  Plan Make() && {
    for (const TableRule& rule : config_.tables) Attempt([&] { ReadRule(rule); });
    for (const KeyEntry& entry : config_.keys) {
      if (entry.table.text == "*") {
        ChooseAll(entry);
      } else if (!Attempt([&] { ChooseNamed(entry); })) {
        AddDormant(entry, plan_);
      }
    }
    for (const KeyEntry& rule : config_.invalidate) {
      if (!Attempt([&] { ChooseNamed(rule); })) AddDormant(rule, plan_);
    }
    NarrowTables();
    LinkTables();
    // Ids go to views, then rules, then feeds.
    std::ranges::stable_partition(chosen_, [](const auto& one) { return !one.first->is_feed(); });
    for (const auto& [entry, table] : chosen_) AddView(*entry, table);
    Attempt([&] { CheckOverlaps(); });
    plan_.signature = Signature();
    return std::move(plan_);
  }

 private:
  template <typename Step>
  bool Attempt(Step step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      plan_.problems.push_back(error);
      return false;
    }
  }

  const TableSchema* FindTable(const Name& name) {
    if (const auto found = catalog_.find(name.text); found != catalog_.end()) return found->second;
    std::vector<std::string> names;
    names.reserve(catalog_.size());
    for (const auto& [known, table] : catalog_) names.push_back(known);
    const auto in_schema = std::ranges::find_if(
        names, [&](const std::string& known) { return known.ends_with("." + name.text); });
    const std::string nearest = in_schema == names.end() ? Nearest(name.text, names) : *in_schema;
    std::string grant = "a table is seen only if the user has SELECT on it, and a view never";
    if (config_.source.scheme == "mysql" && name.text.find('.') != name.text.npos) {
      grant = "a table of another database needs a config whose `source` names that database";
    } else if (name.text.starts_with("freshet_")) {
      grant = "a table whose name starts with `freshet_` is taken for Freshet's own";
    }
    plan_.missing.emplace_back(
        name.text,
        config_.ErrorAt(
            name.line, fmt::format("`{}` has no table `{}`", config_.source.database, name.text),
            names.empty() ? "create it; " + grant
                          : fmt::format("did you mean `{}`? Also, {}", nearest, grant)));
    return nullptr;
  }

  void ReadRule(const TableRule& rule) {
    // Noted before any check, so that a misspelt name cannot let the others through.
    for (const Name& name : rule.exclude) excluded_[rule.table.text].push_back(name.text);
    const TableSchema* table = FindTable(rule.table);
    if (table == nullptr) return;
    for (const Name& name : rule.exclude) {
      const uint32_t id = ResolveColumn(config_, *table, name);
      const bool in_cascade = std::ranges::any_of(table->cascades, [&](const Cascade& cascade) {
        return std::ranges::count(cascade.columns, name.text) > 0;
      });
      if (in_cascade || std::ranges::count(table->key, id) > 0) {
        throw config_.ErrorAt(
            name.line,
            fmt::format("`{}.{}` cannot be excluded: Freshet keeps track of rows by it",
                        table->name, name.text),
            "to keep it out of a value, list the other columns in the entry's `columns`");
      }
    }
  }

  void ChooseNamed(const KeyEntry& entry) {
    bool found = true;
    const auto find = [&](const auto& naming) {
      const TableSchema* table = FindTable(naming.table);
      found &= table != nullptr;
      if (const auto problem = table == nullptr ? std::nullopt : ProblemOf(*table)) {
        plan_.has_unfit_table = true;
        throw config_.ErrorAt(naming.table.line, problem->cause(), problem->cure());
      }
    };
    find(entry);
    ForEachEmbed(entry, find);
    if (found) {
      Choose(entry, *catalog_.at(entry.table.text));
    } else {
      AddDormant(entry, plan_);
    }
  }

  void ChooseAll(const KeyEntry& entry) {
    std::set<std::string> named;
    for (const KeyEntry& other : config_.keys) {
      // A table keeps its row keys when it also gets a set or a stream.
      if (!other.is_set() && other.is_feed() == entry.is_feed()) named.insert(other.table.text);
    }
    for (const auto& [name, table] : catalog_) {
      if (!table->in_default_schema || named.contains(name)) continue;
      std::optional<Error> problem = ProblemOf(*table);
      if (!problem && KeyTemplateOf(config_, entry, *table).starts_with("freshet:")) {
        problem.emplace(ErrorKind::kConfig, "its keys would be among Freshet's own, freshet:*",
                        "give it an entry of its own, with a `key` that starts otherwise");
      }
      if (problem) {
        plan_.notices.push_back(fmt::format("skipping `{}`: {}", name, problem->Describe()));
      } else {
        Attempt([&, &table = table] { Choose(entry, *table); });
      }
    }
  }

  // `table` and each table whose changes can cascade into it, parents first.
  std::vector<const TableSchema*> Ancestry(const TableSchema& table) const {
    std::vector<const TableSchema*> order;
    std::set<const TableSchema*> seen;
    Climb(table, seen, order);
    return order;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as a chain of foreign keys
  void Climb(const TableSchema& table, std::set<const TableSchema*>& seen,
             std::vector<const TableSchema*>& order) const {
    if (!seen.insert(&table).second) return;
    for (const Cascade& cascade : table.cascades) {
      const auto parent = catalog_.find(cascade.parent);
      if (parent != catalog_.end()) Climb(*parent->second, seen, order);
    }
    order.push_back(&table);
  }

  std::optional<Error> ProblemOf(const TableSchema& table) const {
    if (table.problem) return table.problem;
    for (const TableSchema* ancestor : Ancestry(table)) {
      if (ancestor->problem) {
        return Error(ErrorKind::kConfig,
                     fmt::format("changes to `{}` cascade into `{}`, but {}", ancestor->name,
                                 table.name, ancestor->problem->cause()),
                     ancestor->problem->cure());
      }
    }
    return std::nullopt;
  }

  void Choose(const KeyEntry& entry, const TableSchema& table) {
    const auto whole = [this](const std::string& name) -> const auto& {
      return *catalog_.at(name);
    };
    const View view = BindEntry({config_, excluded_, whole}, entry, table);
    const uint32_t id = Follow(view, table, view.is_rule() || view.is_set() || view.is_document());
    chosen_.emplace_back(&entry, id);
    ForEachEmbed(view,
                 [&](const View& embed) { Follow(embed, whole(embed.entry.table.text), true); });
    if (!view.is_feed()) return;
    for (const TableSchema* ancestor : Ancestry(table)) has_events_.insert(ancestor->name);
  }

  // With `linked`, a cascade must be able to tell which of the view's rows it has reached.
  uint32_t Follow(const View& view, const TableSchema& table, bool linked) {
    for (const TableSchema* ancestor : Ancestry(table)) {
      if (ids_.emplace(ancestor->name, followed_.size()).second) {
        followed_.push_back(ancestor);
        kept_.emplace_back(ancestor->columns.size());
        for (const uint32_t id : ancestor->key) kept_.back()[id] = true;
      }
    }
    const uint32_t id = ids_.at(table.name);
    for (const uint32_t column : view.inputs) kept_[id][column] = true;
    for (const uint32_t column : linked ? view.identity : ColumnIds()) {
      linked_columns_[id].push_back(table.columns[column].name);
    }
    return id;
  }

  static ColumnIds IdsOf(const TableSchema& table, const std::vector<std::string>& names) {
    ColumnIds ids;
    for (const std::string& name : names) {
      if (const auto id = table.FindColumn(name)) ids.push_back(*id);
    }
    return ids;
  }

  // The links of `tables`. A foreign key whose parent is not there has no actions to run.
  template <typename Tables>
  std::vector<Link> LinksOf(const Tables& tables) const {
    std::vector<Link> links;
    for (uint32_t child = 0; child < tables.size(); ++child) {
      uint32_t number = 0;
      for (const Cascade& cascade : tables[child]->cascades) {
        const auto parent = ids_.find(cascade.parent);
        if (parent == ids_.end()) continue;
        Link link{child,
                  parent->second,
                  number++,
                  IdsOf(*tables[child], cascade.columns),
                  IdsOf(*tables[parent->second], cascade.parent_columns),
                  cascade.on_delete,
                  cascade.on_update};
        if (link.child_columns.size() == link.parent_columns.size()) links.push_back(link);
      }
    }
    return links;
  }

  void NarrowTables() {
    for (const Link& link : LinksOf(followed_)) {
      for (const uint32_t id : link.child_columns) kept_[link.child][id] = true;
      for (const uint32_t id : link.parent_columns) kept_[link.parent][id] = true;
    }
    for (size_t id = 0; id < followed_.size(); ++id) {
      auto table = std::make_shared<TableSchema>(followed_[id]->Narrow(kept_[id]));
      table->has_events = has_events_.contains(table->name);
      plan_.tables.push_back(std::move(table));
    }
    plan_.uses.resize(followed_.size());
  }

  void LinkTables() {
    for (const Link& link : LinksOf(plan_.tables)) {
      plan_.uses[link.child].parents.push_back(link);
      plan_.uses[link.parent].children.push_back(link);
    }
    for (size_t id = 0; id < plan_.uses.size(); ++id) {
      TableUse& use = plan_.uses[id];
      if (use.parents.empty() || !plan_.keeps_links) continue;
      const TableSchema& table = *plan_.tables[id];
      std::set<uint32_t> columns(table.key.begin(), table.key.end());
      for (const Link& link : use.parents) {
        columns.insert(link.child_columns.begin(), link.child_columns.end());
      }
      for (const Link& link : use.children) {
        columns.insert(link.parent_columns.begin(), link.parent_columns.end());
      }
      for (const uint32_t column : IdsOf(table, linked_columns_[id])) columns.insert(column);
      use.link_columns.assign(columns.begin(), columns.end());
      Key facts{config_.source.database, table.fingerprint, CascadesInto(*followed_[id])};
      for (const uint32_t column : columns) facts.push_back(table.columns[column].name);
      use.link_definition = HashHex(Pack(facts));
    }
  }

  // The catalog shows today's foreign keys, while the log may be older. So when they change, the
  // cascades played out since the checkpoint may have been the wrong ones.
  std::string CascadesInto(const TableSchema& table) const {
    Key facts;
    for (const TableSchema* ancestor : Ancestry(table)) {
      for (const Cascade& c : ancestor->cascades) {
        facts.push_back(
            Pack({ancestor->name, Pack(c.columns), c.parent, Pack(c.parent_columns),
                  fmt::format("{} {} {}", static_cast<int>(c.on_delete),
                              static_cast<int>(c.on_update), ids_.contains(c.parent))}));
      }
    }
    return Pack(facts);
  }

  void AddView(const KeyEntry& entry, uint32_t table) {
    const auto narrow = [this](const std::string& name) -> const auto& {
      return *plan_.tables[ids_.at(name)];
    };
    View view = BindEntry({config_, excluded_, narrow}, entry, *plan_.tables[table]);
    view.id = static_cast<uint32_t>(plan_.size());
    view.table = table;
    view.schema = plan_.tables[table];
    if (view.entry.index == "*") view.entry.index = Lower(view.schema->name);
    std::string cascades = CascadesInto(*followed_[table]);
    ForEachEmbed(view, [&](View& embed) {
      AddEmbed(view, embed);
      cascades += CascadesInto(*followed_[embed.table]);
    });
    view.definition = HashHex(view.definition + cascades);
    // Keys that were built whole are good for such a view, and not the other way round.
    if (!view.backfilled && !view.entry.on_demand && !view.is_feed()) view.definition += "-";

    TableUse& use = plan_.uses[table];
    if (view.is_feed()) {
      use.feeds.push_back(view.id);
      NoteUnloggedCascades(view);
      plan_.feeds.push_back(std::move(view));
    } else if (view.is_rule()) {
      use.rules.push_back(view.id);
      plan_.rule_index.Add(view.pattern);
      plan_.rules.push_back(std::move(view));
    } else {
      (view.is_document() ? use.documents : use.views).push_back(view.id);
      plan_.index.Add(view.pattern);
      plan_.views.push_back(std::move(view));
    }
  }

  void AddEmbed(const View& document, View& embed) {
    embed.table = ids_.at(embed.entry.table.text);
    embed.schema = plan_.tables[embed.table];
    std::vector<uint32_t>& documents = plan_.uses[embed.table].embedded_in;
    if (documents.empty() && embed.schema->lacks_old_values) {
      plan_.notices.push_back(
          fmt::format("every update of `{}` refreshes the documents that embed it, whichever "
                      "column changed: {}",
                      embed.schema->name, embed.schema->lacks_old_values->Describe()));
    }
    if (documents.empty() || documents.back() != document.id) documents.push_back(document.id);
  }

  void NoteUnloggedCascades(const View& feed) {
    if (plan_.keeps_links || plan_.uses[feed.table].parents.empty()) return;
    plan_.notices.push_back(fmt::format(
        "this database does not log the rows of `{}` that its foreign keys delete or change, so "
        "{} gets a gap in place of their events\n  fix: delete those rows with statements of their "
        "own, or use MySQL 9.6 or later",
        feed.schema->name, NameOf(config_.sink)));
  }

  void CheckOverlaps() const {
    std::vector<std::pair<KeyPattern, Name>> all;
    all.reserve(plan_.size() + config_.queries.size());
    for (size_t id = 0; id < plan_.size(); ++id) {
      const View& view = plan_.view(id);
      if (!view.owns_keys()) continue;
      all.emplace_back(view.pattern,
                       Name{KeyTemplateOf(config_, view.entry, *view.schema), view.entry.key.line});
    }
    for (const QueryEntry& query : config_.queries) {
      all.emplace_back(KeyPattern({query.key.text}, {}), query.key);
    }
    const size_t exclusive = all.size();  // Rules may overlap each other.
    for (const View& rule : plan_.rules) all.emplace_back(rule.pattern, rule.entry.key);
    const KeyPattern own = KeyPattern::FromText("freshet:{*}");
    for (size_t i = 0; i < all.size(); ++i) {
      const auto& [pattern, name] = all[i];
      if (pattern.Overlaps(own)) {
        throw config_.ErrorAt(
            name.line,
            fmt::format("the key `{}` overlaps Freshet's own keys, freshet:*", name.text),
            "start it with a prefix of its own, such as `user:`");
      }
      for (size_t j = 0; j < std::min(i, exclusive); ++j) {
        if (!pattern.Overlaps(all[j].first)) continue;
        throw config_.ErrorAt(name.line,
                              fmt::format("the key `{}` overlaps `{}` (line {})", name.text,
                                          all[j].second.text, all[j].second.line),
                              "give one of them a prefix that the other cannot produce");
      }
    }
  }

  std::string Signature() const {
    Key facts;
    for (size_t id = 0; id < plan_.tables.size(); ++id) {
      const TableSchema& table = *plan_.tables[id];
      facts.push_back(Pack({table.name, table.fingerprint, plan_.uses[id].link_definition}));
      if (!table.has_events) continue;
      // These change no value, but an event's schema holds them.
      for (const Column& c : table.columns) {
        facts.push_back(fmt::format("{} {} {} {} {}", c.sql_type, c.base_type, c.nullable,
                                    c.computed_default, c.default_value.value_or("none")));
      }
    }
    for (size_t id = 0; id < plan_.size(); ++id) {
      facts.push_back(plan_.view(id).pattern.text() + plan_.view(id).definition);
    }
    for (const Error& problem : plan_.problems) facts.push_back(problem.cause());
    return HashHex(Pack(facts));
  }

  const Config& config_;
  std::map<std::string, const TableSchema*> catalog_;
  std::map<std::string, std::vector<std::string>> excluded_;
  std::map<std::string, uint32_t> ids_;
  std::vector<const TableSchema*> followed_;
  std::vector<std::vector<bool>> kept_;  // The columns in use, for each of `followed_`.
  std::vector<std::pair<const KeyEntry*, uint32_t>> chosen_;
  std::set<std::string> has_events_;
  std::map<size_t, std::vector<std::string>> linked_columns_;
  Plan plan_;
};

}  // namespace

std::vector<uint32_t> TableUse::Entries() const {
  std::vector<uint32_t> ids;
  for (const auto* list : {&views, &documents, &rules, &feeds}) {
    ids.insert(ids.end(), list->begin(), list->end());
  }
  return ids;
}

Plan MakePlan(const Config& config, const Catalog& catalog) {
  return Planner(config, catalog).Make();
}

Plan MakeDormantPlan(const Config& config) {
  Plan plan;
  for (const KeyEntry& entry : config.keys) AddDormant(entry, plan);
  for (const KeyEntry& rule : config.invalidate) AddDormant(rule, plan);
  return plan;
}

}  // namespace freshet
