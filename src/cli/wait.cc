#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/control.h"
#include "cli/progress.h"

namespace freshet::cli {

int Wait(const Config& config, std::chrono::milliseconds timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  ProgressBar bar;
  ControlClient(config).Await("wait", "", [&](const Answer& answer) {
    const PipelineStatus& status = answer.status;
    bar.Show(status);
    if (Clock::now() < deadline) return;
    const Error why = status.error.value_or(
        Error(ErrorKind::kUnavailable, fmt::format("the pipeline is still {}", status.state),
              "wait longer with --timeout; `freshet status` shows how far it is"));
    throw Error(ErrorKind::kUnavailable, "timed out: " + why.cause(), why.cure());
  });
  return kExitOk;
}

int Backfill(const Config& config, const std::string& table) {
  ProgressBar bar;
  Patience patience;
  ControlClient(config).Await("backfill", table, [&](const Answer& answer) {
    bar.Show(answer.status);
    patience.Note(answer.status);
  });
  bar.Clear();
  fmt::print("{} has been reloaded\n", table);
  return kExitOk;
}

}  // namespace freshet::cli
