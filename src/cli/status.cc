#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/progress.h"
#include "service/control.h"
#include "service/status_json.h"
#include "service/wiring.h"

namespace freshet::cli {
namespace {

void PrintText(const Config& config, const PipelineStatus& status) {
  fmt::print("{} -> {}: {}\n", config.name, status.sink, status.state);
  if (status.bypassed) fmt::print("gateway reads go to the database until `freshet bypass off`\n");
  if (status.error) fmt::print("error: {}\n", status.error->Describe());
  if (!status.position.empty()) {
    fmt::print("position      {}\nchanges read  {}\n", status.position, Grouped(status.changes));
  }
  if (status.lag_ms) fmt::print("lag           {} ms\n", Grouped(*status.lag_ms));
  if (status.retained_log_bytes) {
    fmt::print("retained WAL  {} bytes\n", Grouped(*status.retained_log_bytes));
  }
  if (status.rejected > 0)
    fmt::print("rejected      {}; see `freshet rejected`\n", Grouped(status.rejected));
  if (status.gaps > 0)
    fmt::print("gaps          {}; the last in {}\n", Grouped(status.gaps), status.last_gap);
  size_t width = 0;
  for (const TableStatus& table : status.tables) width = std::max(width, table.table.size());
  for (const TableStatus& table : status.tables) {
    const std::string progress =
        fmt::format(", {} of {}", Grouped(table.rows_copied), AboutRows(table.rows_estimated));
    fmt::print("  {:<{}}  {}{}\n", table.table, width, table.state,
               table.state == "copying" ? progress : "");
  }
}

PipelineStatus StatusOf(const Config& config, SinkKind sink) {
  ControlClient client(config, sink);
  PipelineStatus status;
  try {
    const std::optional<PipelineStatus> heard = client.AskStatus();
    status = heard ? *heard : PipelineStatus{.state = "stopped", .error = client.NotRunning()};
  } catch (const Error& error) {
    status = {.state = "stalled", .error = error};
  }
  status.sink = NameOf(sink);
  // The log piles up just when the pipeline is not there to say so.
  if ((!status.healthy() || status.state == "paused") && config.is_postgres()) {
    try {
      status.retained_log_bytes = MakeSource(config.For(sink))->Connect()->RetainedLogBytes();
    } catch (const Error&) {
      status.retained_log_bytes.reset();
    }
  }
  return status;
}

}  // namespace

int Status(const Config& config, bool as_json) {
  std::vector<PipelineStatus> pipelines;
  for (const SinkKind sink : config.Sinks()) {
    pipelines.push_back(StatusOf(config, sink));
    if (!as_json) PrintText(config, pipelines.back());
  }
  if (pipelines.empty()) {
    fmt::print(stderr, "The config has no sink. Ask for posted connectors at /connectors.\n");
  }
  if (as_json) fmt::print("{}\n", StatusJson(config.name, pipelines));
  return std::ranges::all_of(pipelines, &PipelineStatus::healthy) ? kExitOk : kExitFailed;
}

}  // namespace freshet::cli
