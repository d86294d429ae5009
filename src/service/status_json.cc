#include "service/status_json.h"

#include <algorithm>

#include "views/json_object.h"

namespace freshet {
namespace {

std::string TableJson(const TableStatus& table) {
  return JsonObject()
      .Text("table", table.table)
      .Text("state", table.state)
      .Number("rows_copied", table.rows_copied)
      .Number("rows_estimated", table.rows_estimated)
      .Number("rebuilds", table.rebuilds)
      .Finish();
}

std::string VerifyJson(const std::optional<LastVerify>& last) {
  if (!last) return "null";
  return JsonObject()
      .Number("time_ms", last->time_us / 1000)
      .Number("rows", last->report.rows)
      .Number("missing", last->report.missing)
      .Number("extra", last->report.extra)
      .Number("different", last->report.different)
      .Flag("repaired", last->repaired)
      .Finish();
}

std::string PipelineJson(const PipelineStatus& status) {
  std::vector<std::string> tables(status.tables.size());
  std::ranges::transform(status.tables, tables.begin(), TableJson);
  return JsonObject()
      .Text("sink", status.sink)
      .Text("state", status.state)
      .TextOrNull("position", status.position)
      .NumberOrNull("lag_ms", status.lag_ms)
      .NumberOrNull("retained_log_bytes", status.retained_log_bytes)
      .Number("changes", status.changes)
      .Number("rejected", status.rejected)
      .Number("gaps", status.gaps)
      .TextOrNull("last_gap", status.last_gap)
      .Raw("last_verify", VerifyJson(status.last_verify))
      .Raw("error", ErrorJson(status.error))
      .Array("tables", tables)
      .Finish();
}

}  // namespace

std::string StatusJson(const std::string& name, std::span<const PipelineStatus> pipelines) {
  std::vector<std::string> items(pipelines.size());
  std::ranges::transform(pipelines, items.begin(), PipelineJson);
  return JsonObject()
      .Text("name", name)
      .Flag("bypass", std::ranges::any_of(pipelines, &PipelineStatus::bypassed))
      .Array("pipelines", items)
      .Finish();
}

}  // namespace freshet
