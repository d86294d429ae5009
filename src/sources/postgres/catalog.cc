#include "sources/postgres/catalog.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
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
    concat_ws('|', c.oid, c.relpersistence), coalesce(nullif(c.reltoastrelid, 0), c.relfilenode),
    concat_ws('|', p.oid, p.xmin,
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
                            WHERE enumtypid = t.oid ORDER BY enumsortorder), ',') || ')'
      ELSE CASE WHEN t.oid = 790 THEN 'money(' || nullif(scale(0::money::numeric), 2) || ')' END END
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
    d.adbin, pg_get_expr(k.adbin, 0), i.indrelid IS NOT NULL, a.xmin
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

constexpr std::string_view kLabelsSql =
    "SELECT enumtypid, oid, xmin, enumlabel FROM pg_enum ORDER BY oid;";

constexpr std::string_view kChildrenSql =
    "SELECT inhparent, inhrelid, xmin FROM pg_inherits WHERE NOT inhdetachpending ORDER BY 1, 2;";

// A value of one of these types is an OID that prints as its object's name.
struct NamingType {
  uint32_t oid;
  std::string_view names;  // SQL for every such value of a user's.
};

constexpr std::array<NamingType, 12> kNamingTypes{{
    {24, "oid::regproc FROM pg_proc"},
    {1033, "oid::regrole FROM pg_roles"},  // aclitem
    {2202, "oid::regprocedure FROM pg_proc"},
    {2203, "oid::regoper FROM pg_operator"},
    {2204, "oid::regoperator FROM pg_operator"},
    {2205,
     "oid::regclass FROM pg_class WHERE relpersistence <> 't' AND relnamespace <> "
     "'pg_toast'::regnamespace"},
    {2206, "oid::regtype FROM pg_type WHERE typnamespace::regnamespace::text !~ '^pg_temp_'"},
    {3734, "oid::regconfig FROM pg_ts_config"},
    {3769, "oid::regdictionary FROM pg_ts_dict"},
    {4089, "oid::regnamespace FROM pg_namespace WHERE nspname !~ '^pg_'"},
    {4096, "oid::regrole FROM pg_roles"},
    {4191, "oid::regcollation FROM pg_collation"},
}};

// Money prints by lc_monetary, which also says how many of its digits are decimals. This is empty
// for the C locale's way.
constexpr uint32_t kMoneyOid = 790;
constexpr std::string_view kMoneyStyleSql =
    "concat(hashtext(nullif((-1234.5)::money::text, '-$1,234.50')))";

struct TypeInfo {
  uint32_t base = 0;  // Of a domain.
  bool is_enum = false;
  std::string sql_name;
  std::string sql_operator_schema;
  std::vector<uint32_t> parts;  // The types that its values are made of.
  std::string signature;
  uint32_t element = 0;    // Of an array.
  std::string definition;  // Of a domain, an enum, or money with other than two decimals.
  std::vector<Label> labels;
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
    const std::string identity = row.Text();
    relation.storage = row.Text();
    const std::string membership = row.Text();
    relation.signature = fmt::format("{}|{}|{}", identity, relation.storage, membership);
    relation.shape = identity + membership;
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

  void AddLabel(Fields row) {
    const auto type = types_.find(row.Number<uint32_t>());
    if (type == types_.end()) return;
    type->second.labels.push_back({row.Number<uint32_t>(), row.Number<uint32_t>(), row.Text()});
  }

  // After the types, and before the attributes: makes the names of objects part of the signatures
  // of the types that print them. Returns SQL for those names, and its value.
  std::pair<std::string, std::string> AddNames(Connection& connection) {
    std::vector<uint32_t> used;
    std::vector<std::string> sums;
    for (const NamingType& type : kNamingTypes) {
      if (!types_.contains(type.oid)) continue;
      used.push_back(type.oid);
      sums.push_back(
          fmt::format("(SELECT coalesce(sum(hashtextextended(o::text, o::oid::int8)), 0) "
                      "FROM (SELECT {}) n(o) WHERE o::oid >= 16384 OR o::oid = 2200)",
                      type.names));
    }
    if (types_.contains(kMoneyOid)) {
      used.push_back(kMoneyOid);
      sums.emplace_back(kMoneyStyleSql);
    }
    if (used.empty()) return {"''", ""};
    std::string sql = fmt::format("concat_ws(' ', {})", Join(sums, ", "));
    std::string value = connection.Query("SELECT " + sql)[0].Text();
    const std::vector<std::string_view> parts = Split(value, ' ');
    for (size_t i = 0; i < parts.size(); ++i) types_[used.at(i)].signature += parts[i];
    return {std::move(sql), std::move(value)};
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
    attribute.is_enum = types_[base].is_enum;
    attribute.labels = types_[base].labels;
    relation->column_versions += row.Text() + ' ';
    // A length is left out: a change of it that alters values comes with a rewrite.
    const auto describe = [&](const std::string& type) {
      return fmt::format(
          "|{} {} {}{}", attribute.number, HashHex(attribute.name), type,
          attribute.generated == '\0' ? "" : attribute.sql_type + attribute.expression);
    };
    relation->signature += describe(SignatureOf(attribute.type));
    relation->shape +=
        describe(attribute.is_enum ? std::to_string(attribute.type) : SignatureOf(attribute.type));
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
    Relation* const child = Find(row.Number<uint32_t>());
    if (parent == nullptr || child == nullptr) return;
    parent->children.push_back(child->oid);
    const std::string_view version = row.View();
    parent->signature += fmt::format("|{}@{}", child->oid, version);
    child->shape += fmt::format("|{}@{}", parent->oid, version);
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
      "SELECT obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname = {};{}"
      "SELECT pg_catalog.current_schema()",
      watch_.DigestSql(),
      fmt::format(fmt::runtime(kRelationsSql), version >= 15 ? kSchemaMembershipSql : "",
                  connection_.Literal(publication_)),
      kTypesSql, kAttributesSql, kIndexesSql, kChildrenSql, kLabelsSql,
      connection_.Literal(publication_), Connection::kUserSearchPath));
  RelationLoader loader;
  for (const Fields& row : results.at(2).rows()) loader.AddRelation(row);
  for (const Fields& row : results.at(3).rows()) loader.AddType(row);
  for (const Fields& row : results.at(7).rows()) loader.AddLabel(row);
  auto [names_sql, names] = loader.AddNames(connection_);
  for (const Fields& row : results.at(4).rows()) loader.AddAttribute(row);
  for (const Fields& row : results.at(5).rows()) loader.AddIndex(row);
  for (const Fields& row : results.at(6).rows()) loader.AddChild(row);
  watch_.Reset(results.at(1)[0].Text(), std::move(names_sql), std::move(names));
  if (owns_publication_) lineage_ = Lineage::Parse(results.at(8)[0].View());
  Catalog catalog = DescribeTables(loader.Finish(), results.back()[0].Text(), version);
  for (TableSchema& table : catalog) lineage_.Apply(table);
  return catalog;
}

}  // namespace freshet::postgres
