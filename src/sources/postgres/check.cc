#include "sources/postgres/check.h"

#include <fmt/core.h>

#include <string>

#include "core/text.h"
#include "sources/postgres/gate.h"
#include "sources/postgres/relation.h"

namespace freshet::postgres {
namespace {

// Each row is a fault and its cure. Amazon RDS grants replication through a role of its own.
constexpr const char* kServerFaultsSql = R"(
  SELECT cause, cure FROM
    (SELECT current_setting('max_replication_slots')::int,
            current_setting('max_wal_senders')::int) s(slots, senders),
    LATERAL (VALUES
    (pg_is_in_recovery(), 'the server is a standby', 'point the source at the primary'),
    (current_setting('wal_level') <> 'logical',
     format('wal_level is %s, not logical', current_setting('wal_level')),
     'ALTER SYSTEM SET wal_level = logical; -- then restart PostgreSQL'),
    (senders = 0, 'max_wal_senders is 0',
     'ALTER SYSTEM SET max_wal_senders = 10; -- then restart PostgreSQL'),
    (slots <= (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> $1),
     format('no replication slot is free: max_replication_slots is %s', slots),
     format('ALTER SYSTEM SET max_replication_slots = %s; -- then restart PostgreSQL', slots + 10)),
    (NOT EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication)
                 OR rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')),
     format('role %I may not read the log', current_user),
     format(CASE WHEN to_regrole('rds_replication') IS NULL THEN 'ALTER ROLE %I REPLICATION;'
                 ELSE 'GRANT rds_replication TO %I;' END, current_user))
    ) f(fault, cause, cure) WHERE fault)";

// $1 lists each column that is read as table:attribute.
constexpr const char* kReadFaultsSql = R"(
  SELECT DISTINCT cause, cure FROM string_to_table($1, ' ') wanted
    JOIN pg_class c ON c.oid = split_part(wanted, ':', 1)::oid,
    LATERAL (VALUES
    (NOT has_schema_privilege(c.relnamespace, 'USAGE'),
     format('role %I may not use schema %s', current_user, c.relnamespace::regnamespace),
     format('GRANT USAGE ON SCHEMA %s TO %I;', c.relnamespace::regnamespace, current_user)),
    (NOT has_column_privilege(c.oid, split_part(wanted, ':', 2)::int2, 'SELECT'),
     format('role %I may not read table %s', current_user, c.oid::regclass),
     format('GRANT SELECT ON %s TO %I;', c.oid::regclass, current_user)),
    (row_security_active(c.oid),
     format('row-level security hides rows of %s from role %I', c.oid::regclass, current_user),
     format('ALTER ROLE %I BYPASSRLS;', current_user))
    ) f(fault, cause, cure) WHERE fault ORDER BY 1)";

std::vector<Error> ErrorsOf(const Result& faults) {
  std::vector<Error> errors;
  for (Fields row : faults.rows()) {
    const std::string cause = row.Text();
    errors.emplace_back(ErrorKind::kConfig, cause, row.Text());
  }
  return errors;
}

}  // namespace

std::vector<Error> CheckServer(Connection& connection, const Slot& slot) {
  std::vector<Error> errors = ErrorsOf(connection.Query(kServerFaultsSql, {slot.name()}));
  const Result settings = connection.Query(
      "SELECT current_setting('synchronous_standby_names'), current_setting('application_name')");
  Fields row = settings[0];
  const std::string_view standby_names = row.View();
  if (auto conflict = FindStandbyConflict(standby_names, row.View())) errors.push_back(*conflict);
  return errors;
}

std::vector<Error> CheckReadable(Connection& connection, const TableList& tables) {
  std::vector<std::string> columns;
  for (const auto& table : tables) {
    const Relation& root = *DetailOf(*table).root;
    for (const Attribute& attribute : root.attributes) {
      if (table->FindColumn(attribute.name)) {
        columns.push_back(fmt::format("{}:{}", root.oid, attribute.number));
      }
    }
  }
  return ErrorsOf(connection.Query(kReadFaultsSql, {Join(columns, " ")}));
}

}  // namespace freshet::postgres
