#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/control.h"
#include "cli/progress.h"
#include "cli/wiring.h"
#include "core/text.h"
#include "views/json.h"

namespace freshet::cli {
namespace {

std::string JsonNumber(std::optional<uint64_t> number) {
  return number ? std::to_string(*number) : "null";
}

void PrintJson(const Config& config, const PipelineStatus& status) {
  std::vector<std::string> tables;
  tables.reserve(status.tables.size());
  for (const TableStatus& table : status.tables) {
    tables.push_back(fmt::format(
        R"({{"table":{},"state":{},"rows_copied":{},"rows_estimated":{},"rebuilds":{}}})",
        json::Quoted(table.table), json::Quoted(table.state), table.rows_copied,
        table.rows_estimated, table.rebuilds));
  }
  const std::string error =
      status.error ? fmt::format(R"({{"cause":{},"cure":{}}})", json::Quoted(status.error->cause()),
                                 json::Quoted(status.error->cure()))
                   : "null";
  fmt::print(
      R"({{"name":{},"bypass":{},"pipelines":[{{"sink":"redis","state":{},"position":{},"lag_ms":{},)"
      R"("retained_log_bytes":{},"changes":{},"error":{},"tables":[{}]}}]}})"
      "\n",
      json::Quoted(config.name), status.bypassed, json::Quoted(status.state),
      status.position.empty() ? "null" : json::Quoted(status.position), JsonNumber(status.lag_ms),
      JsonNumber(status.retained_log_bytes), status.changes, error, Join(tables, ","));
}

void PrintText(const Config& config, const PipelineStatus& status) {
  fmt::print("{} -> redis: {}\n", config.name, status.state);
  if (status.bypassed) fmt::print("gateway reads go to the database until `freshet bypass off`\n");
  if (status.error) fmt::print("error: {}\n", status.error->Describe());
  if (!status.position.empty()) {
    fmt::print("position      {}\nchanges read  {}\n", status.position, Grouped(status.changes));
  }
  if (status.lag_ms) fmt::print("lag           {} ms\n", Grouped(*status.lag_ms));
  if (status.retained_log_bytes) {
    fmt::print("retained WAL  {} bytes\n", Grouped(*status.retained_log_bytes));
  }
  size_t width = 0;
  for (const TableStatus& table : status.tables) width = std::max(width, table.table.size());
  for (const TableStatus& table : status.tables) {
    const std::string progress =
        fmt::format(", {} of {}", Grouped(table.rows_copied), AboutRows(table.rows_estimated));
    fmt::print("  {:<{}}  {}{}\n", table.table, width, table.state,
               table.state == "copying" ? progress : "");
  }
}

}  // namespace

int Status(const Config& config, bool as_json) {
  ControlClient client(config);
  PipelineStatus status{.state = "stopped", .error = client.NotRunning()};
  try {
    status = client.AskStatus().value_or(status);
  } catch (const Error& error) {
    status = {.state = "stalled", .error = error};
  }
  // The log piles up just when the pipeline is not there to say so.
  if (!status.healthy() && config.is_postgres()) {
    try {
      status.retained_log_bytes = MakeSource(config)->Connect()->RetainedLogBytes();
    } catch (const Error&) {
      status.retained_log_bytes.reset();
    }
  }
  (as_json ? PrintJson : PrintText)(config, status);
  return status.healthy() ? kExitOk : kExitFailed;
}

}  // namespace freshet::cli
