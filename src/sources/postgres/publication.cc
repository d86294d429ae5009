#include "sources/postgres/publication.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "sources/postgres/layout.h"
#include "sources/postgres/values.h"

namespace freshet::postgres {
namespace {

// Leaves room in 63 bytes for the prefix, a hash and a database's OID.
constexpr size_t kNameLetters = 35;
constexpr std::string_view kAllOperations = "publish = 'insert, update, delete, truncate'";

// Columns that only later versions have are read through JSON.
constexpr const char* kStateSql = R"(
  SELECT pg_has_role(pubowner, 'USAGE'), pubinsert AND pubupdate AND pubdelete AND pubtruncate,
    coalesce(to_jsonb(p) ->> 'pubgencols', 's') = 's', pubviaroot
  FROM pg_publication p WHERE pubname = $1)";

constexpr const char* kMembersSql = R"(
  SELECT prrelid, prrelid::regclass,
    coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL
  FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1)";

constexpr const char* kCarriedSql = R"(
  SELECT c.oid, to_jsonb(t) ->> 'rowfilter' IS NOT NULL, listed.name
  FROM pg_publication_tables t JOIN pg_namespace n ON n.nspname = t.schemaname
  JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
  LEFT JOIN jsonb_array_elements_text(nullif(to_jsonb(t) -> 'attnames', 'null')) listed(name) ON true
  WHERE t.pubname = $1)";

constexpr const char* kUnownedSql = R"(
  SELECT oid::regclass, relowner::regrole, (SELECT rolsuper FROM pg_roles r WHERE r.oid = relowner)
  FROM pg_class
  WHERE oid = ANY (string_to_array($1, ' ')::oid[]) AND NOT pg_has_role(relowner, 'USAGE'))";

// What a publication sends of one relation.
struct Carried {
  bool filtered = false;
  std::set<std::string> columns;  // Empty for all.
};

std::map<uint32_t, std::string> LeavesOf(const TableList& tables) {
  std::map<uint32_t, std::string> leaves;
  for (const auto& table : tables) {
    for (const RelationPtr& leaf : DetailOf(*table).leaves) leaves[leaf->oid] = leaf->sql_name;
  }
  return leaves;
}

std::string TableClause(const std::map<uint32_t, std::string>& relations) {
  std::string clause;
  for (const auto& [oid, name] : relations) {
    clause += (clause.empty() ? "TABLE ONLY " : ", ONLY ") + name;
  }
  return clause;
}

std::string CreateStatement(const std::string& name,
                            const std::map<uint32_t, std::string>& relations,
                            const std::string& options) {
  return fmt::format("CREATE PUBLICATION {} {}{} WITH ({});", QuoteName(name),
                     relations.empty() ? "" : "FOR ", TableClause(relations), options);
}

// What keeps some of a layout's rows or cells out of the log; empty if nothing does.
std::string FindGap(const Layout& layout, const Carried& carried) {
  if (carried.filtered) return "filters the rows";
  if (carried.columns.empty()) return "";
  for (const Attribute* const cell : layout.cells) {
    if (cell != nullptr && cell->generated == '\0' && !carried.columns.contains(cell->name)) {
      return "leaves out column " + cell->name;
    }
  }
  return "";
}

}  // namespace

std::string ObjectName(const std::string& pipeline) {
  std::string name = Lower(pipeline).substr(0, kNameLetters);
  std::ranges::replace_if(
      name, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, '_');
  if (name != pipeline) name += '_' + HashHex(pipeline).substr(0, 8);
  return "freshet_" + name;
}

uint32_t Publication::Oid() {
  return connection_.Query("SELECT oid FROM pg_publication WHERE pubname = $1", {name_})[0]
      .Number<uint32_t>();
}

bool Publication::Carries(const TableList& tables) {
  auto leaves = LeavesOf(tables);
  const Result listed =
      connection_.Query("SELECT relid FROM pg_get_publication_tables($1::text)", {name_});
  for (Fields row : listed.rows()) leaves.erase(row.Number<uint32_t>());
  return leaves.empty();
}

Publication::State Publication::ReadState() {
  const Result result = connection_.Query(kStateSql, {name_});
  Fields row = result[0];
  return {!result.empty(), row.Bool(), row.Bool(), row.Bool(), row.Bool()};
}

Publication::Plan Publication::MakePlan(const TableList& tables) {
  Plan plan{.state = ReadState(), .add = LeavesOf(tables)};
  const Result members = connection_.Query(kMembersSql, {name_});
  for (Fields row : members.rows()) {
    const auto oid = row.Number<uint32_t>();
    const std::string name = row.Text();
    const bool restricted = row.Bool();
    if (restricted || plan.add.erase(oid) == 0) plan.drop.push_back("ONLY " + name);
  }
  return plan;
}

std::string Publication::Options() const {
  // Without it, UPDATE fails on a table whose replica identity has a generated column.
  return std::string(kAllOperations) +
         (connection_.version() >= 18 ? ", publish_generated_columns = stored" : "");
}

std::vector<Error> Publication::CheckOwn(const TableList& tables) {
  const Plan plan = MakePlan(tables);
  const Result role = connection_.Query(
      "SELECT quote_ident(current_user), quote_ident(current_database()), "
      "has_database_privilege(current_database(), 'CREATE')");
  Fields row = role[0];
  const std::string user = row.Text();
  const std::string database = row.Text();
  const bool may_create = row.Bool();

  std::vector<Error> errors;
  if (!plan.state.exists && !may_create) {
    errors.emplace_back(ErrorKind::kConfig, fmt::format("role {} may not make a publication", user),
                        fmt::format("GRANT CREATE ON DATABASE {} TO {};", database, user));
  }
  const bool matches = plan.add.empty() && plan.drop.empty() && plan.state.all_operations &&
                       plan.state.has_generated;
  if (plan.state.exists && !plan.state.owned && !matches) {
    errors.emplace_back(ErrorKind::kConfig,
                        fmt::format("role {} may not change publication {}", user, name_),
                        fmt::format("ALTER PUBLICATION {} OWNER TO {};", QuoteName(name_), user));
  }
  std::vector<std::string> oids;
  oids.reserve(plan.add.size());
  for (const auto& [oid, name] : plan.add) oids.push_back(std::to_string(oid));
  const Result unowned = connection_.Query(kUnownedSql, {Join(oids, " ")});
  for (Fields table : unowned.rows()) {
    const std::string name = table.Text();
    const std::string owner = table.Text();
    // A new owner would shut the old one's application out, unless the old one is a superuser,
    // whose members could do anything.
    const std::string cure = table.Bool() ? fmt::format("ALTER TABLE {} OWNER TO {};", name, user)
                                          : fmt::format("GRANT {} TO {};", owner, user);
    errors.emplace_back(
        ErrorKind::kConfig,
        fmt::format("only its owner, {}, may publish table {}; or let the owner make a "
                    "publication, and name it in the source's `publication`",
                    owner, name),
        cure);
  }
  return errors;
}

std::vector<Error> Publication::CheckGiven(const TableList& tables) {
  std::vector<Error> errors;
  const auto report = [&](const std::string& fault, std::string cure) {
    errors.emplace_back(ErrorKind::kConfig, fmt::format("publication {} {}", name_, fault),
                        std::move(cure));
  };
  const State state = ReadState();
  if (!state.exists) {
    report("does not exist", CreateStatement(name_, LeavesOf(tables), Options()));
    return errors;
  }
  const std::string alter = "ALTER PUBLICATION " + QuoteName(name_);
  if (!state.all_operations) {
    report("leaves out some kinds of change", fmt::format("{} SET ({});", alter, kAllOperations));
  }

  std::map<uint32_t, Carried> carried;
  const Result listed = connection_.Query(kCarriedSql, {name_});
  for (Fields row : listed.rows()) {
    Carried& relation = carried[row.Number<uint32_t>()];
    relation.filtered = row.Bool();
    if (const std::string column = row.Text(); !column.empty()) relation.columns.insert(column);
  }
  for (const Layout& layout : MakeLayouts(tables)) {
    const std::string& name = layout.relation->sql_name;
    const std::string add = fmt::format("{} ADD TABLE ONLY {};", alter, name);
    const auto found = carried.find(layout.relation->oid);
    if (found != carried.end()) {
      const std::string gap = FindGap(layout, found->second);
      if (gap.empty()) continue;
      report(fmt::format("{} of {}", gap, name),
             fmt::format("{} DROP TABLE ONLY {}; {}", alter, name, add));
    } else if (state.via_root && layout.relation->is_part) {
      report(fmt::format("sends partition {} as its root, which hides a TRUNCATE of it", name),
             fmt::format("{} SET (publish_via_partition_root = false);", alter));
    } else {
      report("lacks table " + name, add);
    }
  }
  return errors;
}

// The wait is longer than deadlock_timeout, after which an autovacuum gives way.
void Publication::Alter(const std::string& action) {
  connection_.Script(fmt::format("SET LOCAL lock_timeout = '1500ms'; ALTER PUBLICATION {} {}",
                                 QuoteName(name_), action));
}

std::vector<uint32_t> Publication::Match(const TableList& tables) {
  const Plan plan = MakePlan(tables);
  if (!plan.state.exists) {
    connection_.Script(CreateStatement(name_, {}, Options()));
  } else if (!plan.state.all_operations || !plan.state.has_generated) {
    Alter(fmt::format("SET ({})", Options()));
  }
  // First and by itself: the application's UPDATE may be failing on one of these.
  if (!plan.drop.empty()) Alter("DROP TABLE " + Join(plan.drop, ", "));
  if (!plan.add.empty()) Alter("ADD " + TableClause(plan.add));
  std::vector<uint32_t> added;
  added.reserve(plan.add.size());
  for (const auto& [oid, name] : plan.add) added.push_back(oid);
  return added;
}

void Publication::Comment(const std::string& text) {
  if (!ReadState().owned) return;
  connection_.Script(
      fmt::format("COMMENT ON PUBLICATION {} IS {}", QuoteName(name_), connection_.Literal(text)));
}

void Publication::Drop() { connection_.Script("DROP PUBLICATION IF EXISTS " + QuoteName(name_)); }

}  // namespace freshet::postgres
