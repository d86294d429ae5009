#include "sources/postgres/catalog_watch.h"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "core/text.h"

namespace freshet::postgres {
namespace {

// DDL gives the catalog rows that it touches a new xmin.
std::string SumOfVersions(const std::vector<std::string>& catalogs) {
  std::vector<std::string> sums;
  sums.reserve(catalogs.size());
  for (const std::string& catalog : catalogs) {
    sums.push_back(fmt::format("(SELECT sum(hashtextextended(xmin::text, 0)) FROM {})", catalog));
  }
  return fmt::format("ARRAY[{}]", Join(sums, ", "));
}

// Those whose changes the server does not announce as a change to a table.
std::vector<std::string> SmallCatalogs(int version) {
  std::vector<std::string> catalogs{"pg_enum", "pg_namespace", "pg_publication",
                                    "pg_description WHERE objoid >= 16384 AND classoid = 6104"};
  if (version >= 15) catalogs.emplace_back("pg_publication_namespace");
  return catalogs;
}

}  // namespace

std::string CatalogWatch::DigestSql() const {
  const auto lasting = [](std::string_view column) {
    return fmt::format("{0} >= 16384 AND {0} NOT IN (SELECT oid FROM temporary)", column);
  };
  std::vector<std::string> catalogs = SmallCatalogs(connection_.version());
  catalogs.insert(
      catalogs.end(),
      {"pg_class WHERE " + lasting("oid"),
       "pg_attribute WHERE attnum > 0 AND " + lasting("attrelid"),
       "pg_index WHERE " + lasting("indrelid"), "pg_inherits WHERE " + lasting("inhrelid"),
       "pg_type WHERE oid >= 16384 AND typrelid = 0 AND typelem = 0", "pg_publication_rel"});
  return "WITH temporary AS (SELECT oid FROM pg_class WHERE relpersistence = 't') SELECT " +
         SumOfVersions(catalogs);
}

void CatalogWatch::Reset(std::string digest, std::string extra, std::string extra_value) {
  digest_ = std::move(digest);
  extra_ = std::move(extra);
  extra_value_ = std::move(extra_value);
  snapshot_.clear();
  tripwire_.clear();
}

// The server parses a prepared statement anew once a table that it names has changed, and only then
// gives 'now' a new value. Naming a table as a constant takes no lock. A new table adds a type.
void CatalogWatch::PrepareTripwire() {
  if (std::exchange(prepared_, false)) connection_.Script("DEALLOCATE freshet_tripwire");
  const Result tables = connection_.Query(
      "SELECT string_agg(format('%L::regclass', oid), ',') FROM pg_class "
      "WHERE oid >= 16384 AND relkind IN ('r', 'p', 'f', 'c') AND relpersistence <> 't'");
  std::vector<std::string> catalogs = SmallCatalogs(connection_.version());
  catalogs.emplace_back("pg_type WHERE oid >= 16384 AND typelem = 0");
  connection_.Script(
      fmt::format("PREPARE freshet_tripwire AS SELECT concat('now'::timestamptz, {}), {} "
                  "WHERE ARRAY[{}]::regclass[] IS NOT NULL",
                  SumOfVersions(catalogs), extra_, tables[0].View()));
  prepared_ = true;
}

bool CatalogWatch::Changed(const std::string& snapshot) {
  if (snapshot == snapshot_) return false;
  if (tripwire_.empty()) PrepareTripwire();
  const std::vector<Result> results = connection_.Script("EXECUTE freshet_tripwire");
  Fields row = results.at(0)[0];
  std::string tripwire = row.Text();
  if (row.View() != extra_value_) return true;
  // DDL is announced a moment after a snapshot shows it, though before it returns or frees its
  // locks. So this answer is not remembered.
  if (tripwire == tripwire_) return false;
  if (connection_.Prepared(DigestSql())[0].View() != digest_) return true;
  tripwire_ = std::move(tripwire);
  snapshot_ = snapshot;
  return false;
}

}  // namespace freshet::postgres
