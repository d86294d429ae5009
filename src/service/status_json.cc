#include "service/status_json.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "core/text.h"
#include "views/json.h"

namespace freshet {
namespace {

std::string JsonNumber(std::optional<uint64_t> number) {
  return number ? std::to_string(*number) : "null";
}

std::string JsonText(const std::string& text) { return text.empty() ? "null" : json::Quoted(text); }

std::string TablesJson(const std::vector<TableStatus>& tables) {
  std::vector<std::string> items;
  items.reserve(tables.size());
  for (const TableStatus& table : tables) {
    items.push_back(fmt::format(
        R"({{"table":{},"state":{},"rows_copied":{},"rows_estimated":{},"rebuilds":{}}})",
        json::Quoted(table.table), json::Quoted(table.state), table.rows_copied,
        table.rows_estimated, table.rebuilds));
  }
  return Join(items, ",");
}

std::string VerifyJson(const std::optional<LastVerify>& last) {
  if (!last) return "null";
  const VerifyReport& report = last->report;
  return fmt::format(
      R"({{"time_ms":{},"rows":{},"missing":{},"extra":{},"different":{},"repaired":{}}})",
      last->time_us / 1000, report.rows, report.missing, report.extra, report.different,
      last->repaired);
}

std::string PipelineJson(const PipelineStatus& status) {
  const std::string error =
      status.error ? fmt::format(R"({{"cause":{},"cure":{}}})", json::Quoted(status.error->cause()),
                                 json::Quoted(status.error->cure()))
                   : "null";
  return fmt::format(
      R"({{"sink":{},"state":{},"position":{},"lag_ms":{},"retained_log_bytes":{},"changes":{},)"
      R"("rejected":{},"gaps":{},"last_gap":{},"last_verify":{},"error":{},"tables":[{}]}})",
      json::Quoted(status.sink), json::Quoted(status.state), JsonText(status.position),
      JsonNumber(status.lag_ms), JsonNumber(status.retained_log_bytes), status.changes,
      status.rejected, status.gaps, JsonText(status.last_gap), VerifyJson(status.last_verify),
      error, TablesJson(status.tables));
}

}  // namespace

std::string StatusJson(const std::string& name, std::span<const PipelineStatus> pipelines) {
  std::vector<std::string> items;
  for (const PipelineStatus& status : pipelines) items.push_back(PipelineJson(status));
  return fmt::format(R"({{"name":{},"bypass":{},"pipelines":[{}]}})", json::Quoted(name),
                     std::ranges::any_of(pipelines, &PipelineStatus::bypassed), Join(items, ","));
}

}  // namespace freshet
