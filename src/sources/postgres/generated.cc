#include "sources/postgres/generated.h"

#include <fmt/core.h>

#include <algorithm>

#include "sources/postgres/rows.h"
#include "sources/postgres/values.h"

namespace freshet::postgres {
namespace {

constexpr size_t kStatementBytes = size_t{4} << 20;

Error CannotCompute(const Layout& layout) {
  return {ErrorKind::kSchemaChanged,
          fmt::format("a generated column of {} cannot be computed", layout.relation->sql_name),
          "none is needed: it is read from the table"};
}

void GiveUp(std::span<const MissingCell> cells, Batch& batch) {
  for (const MissingCell& cell : cells) {
    if (std::ranges::count(cell.layout->key, cell.formula->cell) > 0) {
      Change& change = batch.changes[cell.change];
      change.op = Op::kReset;
      change.before = change.after = nullptr;
    }
  }
}

}  // namespace

void Generator::Fill(std::vector<MissingCell>& missing, Batch& batch) {
  std::ranges::sort(missing, {}, &MissingCell::formula);
  for (std::span<const MissingCell> rest = missing; !rest.empty();) {
    const auto end =
        std::ranges::upper_bound(rest, rest.front().formula, {}, &MissingCell::formula);
    const std::span<const MissingCell> group(rest.begin(), end);
    try {
      rest = rest.subspan(Evaluate(group, batch.arena));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUnavailable || error.kind() == ErrorKind::kCorrupt) throw;
      GiveUp(group, batch);
      rest = rest.subspan(group.size());
    }
  }
  missing.clear();
}

size_t Generator::Evaluate(std::span<const MissingCell> cells, Arena& arena) {
  const Layout& layout = *cells.front().layout;
  const Formula& formula = *cells.front().formula;
  std::string sql = fmt::format("SET TRANSACTION READ ONLY; COPY (SELECT {} FROM (VALUES ",
                                SelectList(layout, formula));
  size_t count = 0;
  for (; count < cells.size() && sql.size() < kStatementBytes; ++count) {
    // A first column that is never read, for an expression with no inputs. None is named ctid.
    sql += count == 0 ? "(0" : ",(0";
    for (const uint32_t input : formula.inputs) {
      const Attribute& attribute = *layout.cells[input];
      sql += ',';
      if (!AppendConstant(connection_, attribute, cells[count].row[input], sql)) {
        throw CannotCompute(layout);
      }
    }
    sql += ')';
  }
  sql += ") v(ctid";
  for (const uint32_t input : formula.inputs) sql += ',' + QuoteName(layout.cells[input]->name);

  const std::span<const ValueKind> kind(&layout.cells[formula.cell]->kind, 1);
  size_t filled = 0;
  connection_.CopyOut(sql + ")) t) TO STDOUT", [&](std::string_view line) {
    if (filled < count) cells[filled++].row[formula.cell] = *DecodeCopyLine(line, kind, arena);
  });
  return count;
}

// The expression, then the start of a subquery that gives each input its column's collation.
const std::string& Generator::SelectList(const Layout& layout, const Formula& formula) {
  std::string& list = select_lists_[&formula];
  if (!list.empty()) return list;
  const Attribute& column = *layout.cells[formula.cell];
  // An expression that has replaced the one vetted with the catalog is not run.
  const Result expression = connection_.Query(
      "SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef "
      "WHERE adrelid = $1 AND adnum = $2 AND adbin::text = $3",
      {std::to_string(layout.relation->oid), std::to_string(column.number), column.expression});
  if (expression[0].View().empty()) throw CannotCompute(layout);
  list = fmt::format("({})::{} FROM (SELECT ctid", expression[0].View(), column.sql_type);
  for (const uint32_t cell : formula.inputs) {
    const Attribute& input = *layout.cells[cell];
    list += fmt::format(",{0}{1}{2} AS {0}", QuoteName(input.name),
                        input.sql_collation.empty() ? "" : " COLLATE ", input.sql_collation);
  }
  return list;
}

}  // namespace freshet::postgres
