#include "sources/postgres/catalog.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/text.h"
#include "sources/postgres/relation.h"
#include "sources/postgres/table_rules.h"
#include "sources/postgres/values.h"

namespace freshet::postgres {
namespace {

// Objects that come with PostgreSQL have lower OIDs. The queries below spell it out.
constexpr uint32_t kFirstUserOid = 16384;

// The rewrite behind ALTER COLUMN ... USING or SET UNLOGGED may leave no trace but new storage.
// It replaces the TOAST table, while VACUUM FULL, CLUSTER and TRUNCATE keep that table's OID, so
// the file's number is needed only where there is no TOAST table.
constexpr std::string_view kRelationsSql = R"(
  SELECT c.oid, n.nspname, c.relname, format('%I.%I', n.nspname, c.relname), c.relkind,
    c.relreplident, c.relpersistence = 'p',
    c.relispartition OR EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass
                                AND objid = c.oid AND deptype = 'e'),
    greatest(c.reltuples, 0)::int8,
    concat_ws('|', c.oid, c.relpersistence, coalesce(nullif(c.reltoastrelid, 0), c.relfilenode),
      p.oid, p.xmin,
      ARRAY(SELECT oid FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid =
            ANY (c.oid || ARRAY(SELECT pg_partition_ancestors(c.oid)::oid)) ORDER BY 1) {})
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  LEFT JOIN pg_publication p ON p.pubname = {}
  WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p', 'f') AND c.relpersistence <> 't'
    AND n.nspname <> 'information_schema';)";

constexpr std::string_view kSchemaMembershipSql =
    ", (SELECT oid FROM pg_publication_namespace WHERE pnpubid = p.oid AND pnnspid = n.oid)";

constexpr std::string_view kTypesSql = R"(
  WITH RECURSIVE used(oid) AS (
    SELECT atttypid FROM pg_attribute WHERE attrelid >= 16384 AND attnum > 0
    UNION SELECT unnest(ARRAY[t.typbasetype, t.typelem, r.rngsubtype]) FROM used
      JOIN pg_type t USING (oid) LEFT JOIN pg_range r ON t.oid IN (r.rngtypid, r.rngmultitypid))
  SELECT t.oid, t.typbasetype, t.typtype = 'e', format_type(t.oid, -1),
    coalesce((SELECT o.opcnamespace::regnamespace::text FROM pg_opclass o JOIN pg_am m
              ON m.oid = o.opcmethod WHERE m.amname = 'btree' AND o.opcdefault
              AND o.opcintype = t.oid), 'pg_catalog'),
    array_to_string(ARRAY[t.typbasetype, t.typelem, r.rngsubtype] || a.types, ' '),
    concat(t.oid, a.numbers,
           ARRAY(SELECT (enumlabel, xmin) FROM pg_enum WHERE enumtypid = t.oid ORDER BY oid)),
    CASE WHEN t.typlen = -1 THEN t.typelem END,
    CASE t.typtype WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) WHEN 'e' THEN 'enum(' ||
      array_to_string(ARRAY(SELECT '''' || replace(enumlabel, '''', '''''') || '''' FROM pg_enum
                            WHERE enumtypid = t.oid ORDER BY enumsortorder), ',') || ')' END
  FROM used JOIN pg_type t USING (oid)
  LEFT JOIN pg_range r ON t.oid IN (r.rngtypid, r.rngmultitypid),
  LATERAL (SELECT array_agg(atttypid ORDER BY attnum), array_agg(attnum ORDER BY attnum)
           FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped)
    a(types, numbers);)";

// Expressions are read in their stored form, because printing one waits for a lock on its table. A
// default names no column, so it can be printed without its table.
constexpr std::string_view kAttributesSql = R"(
  SELECT a.attrelid, a.attnum, a.attname, a.atttypid, format_type(a.atttypid, a.atttypmod),
    l.oid::regcollation, l.collisdeterministic IS NOT FALSE, NOT a.attnotnull, a.attgenerated,
    CASE WHEN d.oid IS NOT NULL THEN array_to_string(ARRAY(
      SELECT DISTINCT m[1] FROM regexp_matches(d.adbin, ':varattno (-?\d+)', 'g') m), ' ') END,
    CASE WHEN d.oid IS NOT NULL THEN d.adbin::text !~ 'COERCETODOMAIN' AND NOT EXISTS (
      SELECT FROM regexp_matches(d.adbin, 'funcid (\d+)', 'g') m WHERE m[1]::oid >= 16384) END,
    d.adbin, pg_get_expr(k.adbin, 0), i.indrelid IS NOT NULL
  FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'f')
  LEFT JOIN pg_collation l ON l.oid = a.attcollation
  LEFT JOIN pg_attrdef d ON a.attgenerated <> '' AND d.adrelid = a.attrelid AND d.adnum = a.attnum
  LEFT JOIN pg_attrdef k ON a.attgenerated = '' AND k.adrelid = a.attrelid AND k.adnum = a.attnum
  LEFT JOIN (SELECT DISTINCT indrelid, indkey[0] FROM pg_index WHERE indisvalid) i(indrelid, attnum)
    ON i.indrelid = a.attrelid AND i.attnum = a.attnum
  WHERE a.attrelid >= 16384 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY 1, 2;)";

constexpr std::string_view kIndexesSql = R"(
  SELECT indrelid, array_to_string((indkey::int2[])[0:indnkeyatts - 1], ' '), indisprimary,
    indisreplident, indimmediate
  FROM pg_index WHERE indrelid >= 16384 AND indisunique AND indisvalid AND indislive
    AND indpred IS NULL AND indexprs IS NULL ORDER BY indisprimary DESC, indexrelid;)";

constexpr std::string_view kChildrenSql =
    "SELECT inhparent, inhrelid, xmin FROM pg_inherits WHERE NOT inhdetachpending ORDER BY 1, 2;";

// DDL gives the catalog rows that it touches a new xmin; VACUUM and ANALYZE do not.
std::string DigestSql(int version) {
  const auto lasting = [](std::string_view column) {
    return fmt::format("{0} >= 16384 AND {0} NOT IN (SELECT oid FROM temporary)", column);
  };
  std::vector<std::string> catalogs = {
      "pg_class WHERE " + lasting("oid"),
      "pg_attribute WHERE attnum > 0 AND " + lasting("attrelid"),
      "pg_index WHERE " + lasting("indrelid"),
      "pg_inherits WHERE " + lasting("inhrelid"),
      "pg_type WHERE oid >= 16384 AND typrelid = 0 AND typelem = 0",
      "pg_enum",
      "pg_namespace",
      "pg_publication",
      "pg_publication_rel"};
  if (version >= 15) catalogs.emplace_back("pg_publication_namespace");
  for (std::string& catalog : catalogs) {
    catalog = fmt::format("(SELECT sum(hashtextextended(xmin::text, 0)) FROM {})", catalog);
  }
  return fmt::format(
      "WITH temporary AS (SELECT oid FROM pg_class WHERE relpersistence = 't') SELECT ARRAY[{}]",
      Join(catalogs, ", "));
}

struct TypeInfo {
  uint32_t base = 0;  // Of a domain.
  bool is_enum = false;
  std::string sql_name;
  std::string sql_operator_schema;
  std::vector<uint32_t> parts;  // The types that its values are made of.
  std::string signature;
  uint32_t element = 0;    // Of an array.
  std::string definition;  // Of a domain or an enum.
};

// Puts the results of the queries above together.
class RelationLoader {
 public:
  void AddRelation(Fields row) {
    const auto oid = row.Number<uint32_t>();
    Relation& relation = relations_[oid];
    relation.oid = oid;
    relation.schema = row.Text();
    relation.name = row.Text();
    relation.sql_name = row.Text();
    relation.kind = row.Char();
    relation.identity = row.Char();
    relation.logged = row.Bool();
    relation.is_part = row.Bool();
    relation.estimated_rows = row.Number<uint64_t>();
    relation.signature = row.Text();
  }

  void AddType(Fields row) {
    TypeInfo& type = types_[row.Number<uint32_t>()];
    type = {row.Number<uint32_t>(),
            row.Bool(),
            row.Text(),
            row.Text(),
            row.Numbers<uint32_t>(),
            row.Text(),
            row.Number<uint32_t>(),
            row.Text()};
  }

  void AddAttribute(Fields row) {
    Relation* const relation = Find(row.Number<uint32_t>());
    if (relation == nullptr) return;
    Attribute& attribute = relation->attributes.emplace_back();
    attribute.number = row.Number<int>();
    attribute.name = row.Text();
    attribute.type = row.Number<uint32_t>();
    attribute.sql_type = row.Text();
    attribute.sql_collation = row.Text();
    attribute.deterministic = row.Bool();
    attribute.nullable = row.Bool();
    attribute.generated = row.Char();
    attribute.inputs = row.Numbers<int>();
    attribute.computable = row.Bool();
    attribute.expression = row.Text();
    const uint32_t base = BaseOf(attribute.type);
    attribute.kind = KindOfType(base);
    attribute.is_domain = base != attribute.type;
    attribute.sql_base_type = types_[base].sql_name;
    attribute.sql_operator_schema = types_[base].sql_operator_schema;
    attribute.definition = DefinitionOf(attribute.type);
    const std::string_view default_sql = row.View();
    attribute.default_value = ConstantDefault(attribute, default_sql);
    attribute.computed_default =
        !attribute.default_value && !default_sql.empty() && !default_sql.starts_with("NULL::");
    attribute.leads_index = row.Bool();
    // A length is left out: a change of it that alters values comes with a rewrite.
    relation->signature += fmt::format("|{} {} {}", attribute.number, HashHex(attribute.name),
                                       SignatureOf(attribute.type));
    if (attribute.generated != '\0')
      relation->signature += attribute.sql_type + attribute.expression;
  }

  void AddIndex(Fields row) {
    Relation* const relation = Find(row.Number<uint32_t>());
    if (relation == nullptr) return;
    std::vector<std::string> columns;
    for (const int number : row.Numbers<int>()) {
      const Attribute* const attribute = relation->Find(number);
      if (attribute == nullptr) return;
      if (std::ranges::count(columns, attribute->name) == 0) columns.push_back(attribute->name);
    }
    relation->indexes.push_back({std::move(columns), row.Bool(), row.Bool(), row.Bool()});
  }

  void AddChild(Fields row) {
    Relation* const parent = Find(row.Number<uint32_t>());
    const Relation* const child = Find(row.Number<uint32_t>());
    if (parent == nullptr || child == nullptr) return;
    parent->children.push_back(child->oid);
    parent->signature += fmt::format("|{}@{}", child->oid, row.View());
  }

  Relations Finish() {
    Relations finished;
    for (auto& [oid, relation] : relations_) {
      for (Attribute& attribute : relation.attributes) {
        attribute.computable = attribute.computable && HasPlainInputs(relation, attribute);
      }
      finished[oid] = std::make_shared<const Relation>(std::move(relation));
    }
    return finished;
  }

 private:
  Relation* Find(uint32_t oid) {
    const auto found = relations_.find(oid);
    return found == relations_.end() ? nullptr : &found->second;
  }

  uint32_t BaseOf(uint32_t type) {
    while (types_[type].base != 0) type = types_[type].base;
    return type;
  }

  std::string DefinitionOf(uint32_t oid) {  // NOLINT(misc-no-recursion): no type holds itself
    const TypeInfo& type = types_[oid];
    const uint32_t inner = type.base != 0 ? type.base : type.element;
    const std::string deeper = inner == 0 ? "" : DefinitionOf(inner);
    if (deeper.empty()) return type.definition;
    return type.base != 0 ? deeper : deeper + "[]";
  }

  // Reading a value of a user's type can run the user's code, in a domain's check.
  bool HasPlainInputs(const Relation& relation, const Attribute& generated) {
    return std::ranges::all_of(generated.inputs, [&](int number) {
      const Attribute* const input = relation.Find(number);
      if (input == nullptr) return false;
      const uint32_t base = BaseOf(input->type);
      return base < kFirstUserOid || types_[base].is_enum;
    });
  }

  // Covers the labels of enums and the fields of composites, at any depth.
  const std::string& SignatureOf(uint32_t oid) {  // NOLINT(misc-no-recursion): no type holds itself
    TypeInfo& type = types_[oid];
    for (const uint32_t part : std::exchange(type.parts, {})) {
      type.signature = HashHex(type.signature + SignatureOf(part));
    }
    return type.signature;
  }

  std::map<uint32_t, Relation> relations_;
  std::map<uint32_t, TypeInfo> types_;
};

}  // namespace

ValueKind KindOfType(uint32_t base_type) {
  switch (base_type) {
    case 16:  // boolean
      return ValueKind::kBool;
    case 17:  // bytea
      return ValueKind::kBinary;
    case 20:  // bigint
    case 21:  // smallint
    case 23:  // integer
    case 26:  // oid
      return ValueKind::kInteger;
    case 700:   // real
    case 701:   // double precision
    case 1700:  // numeric
      return ValueKind::kNumber;
    case 114:   // json
    case 3802:  // jsonb
      return ValueKind::kJson;
    default:
      return ValueKind::kText;
  }
}

Catalog CatalogReader::Read() {
  const int version = connection_.version();
  const std::vector<Result> results = connection_.Script(fmt::format(
      "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; {}; {}{}{}{}{}{} "
      "SELECT pg_catalog.current_schema()",
      DigestSql(version),
      fmt::format(fmt::runtime(kRelationsSql), version >= 15 ? kSchemaMembershipSql : "",
                  connection_.Literal(publication_)),
      kTypesSql, kAttributesSql, kIndexesSql, kChildrenSql, Connection::kUserSearchPath));
  RelationLoader loader;
  for (const Fields& row : results.at(2).rows()) loader.AddRelation(row);
  for (const Fields& row : results.at(3).rows()) loader.AddType(row);
  for (const Fields& row : results.at(4).rows()) loader.AddAttribute(row);
  for (const Fields& row : results.at(5).rows()) loader.AddIndex(row);
  for (const Fields& row : results.at(6).rows()) loader.AddChild(row);
  digest_ = results.at(1)[0].Text();
  snapshot_.clear();
  return DescribeTables(loader.Finish(), results.back()[0].Text(), version);
}

bool CatalogReader::Changed(const std::string& snapshot) {
  if (snapshot == snapshot_) return false;
  if (connection_.Prepared(DigestSql(connection_.version()))[0].View() != digest_) return true;
  snapshot_ = snapshot;
  return false;
}

}  // namespace freshet::postgres
