#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/progress.h"
#include "service/control.h"

namespace freshet::cli {

int Wait(const Config& config, const Sinks& sinks, std::chrono::milliseconds timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  ProgressBar bar;
  for (const SinkKind sink : sinks) {
    ControlClient(config, sink).Await("wait", "", [&](const Answer& answer) {
      const PipelineStatus& status = answer.status;
      bar.Show(status);
      if (Clock::now() < deadline) return;
      const Error why = status.error.value_or(
          Error(ErrorKind::kUnavailable,
                fmt::format("the {} pipeline is still {}", NameOf(sink), status.state),
                "wait longer with --timeout; `freshet status` shows how far it is"));
      throw Error(ErrorKind::kUnavailable, "timed out: " + why.cause(), why.cure());
    });
  }
  return kExitOk;
}

int Backfill(const Config& config, const Sinks& sinks, const BackfillRequest& request) {
  std::optional<Error> refusal;
  bool reloaded = false;
  for (const SinkKind sink : sinks) {
    ProgressBar bar;
    Patience patience;
    try {
      ControlClient(config, sink)
          .Await("backfill", EncodeBackfill(request), [&](const Answer& answer) {
            bar.Show(answer.status);
            patience.Note(answer.status);
          });
    } catch (const Error& error) {
      // It is no mistake that only some of the sinks have the table.
      if (error.kind() != ErrorKind::kConfig) throw;
      if (!refusal) refusal = error;
      continue;
    }
    bar.Clear();
    reloaded = true;
    fmt::print("{} has been reloaded{}\n", request.table,
               sinks.size() > 1 ? fmt::format(" into {}", NameOf(sink)) : "");
  }
  if (!reloaded && refusal) throw Error(*refusal);
  return kExitOk;
}

int Pause(const Config& config, const Sinks& sinks, bool on) {
  for (const SinkKind sink : sinks) {
    Patience patience;
    ControlClient(config, sink).Await("pause", on ? "on" : "off", [&](const Answer& answer) {
      patience.Note(answer.status);
    });
    fmt::print("{} is {}\n", NameOf(sink), on ? "paused" : "resumed");
  }
  return kExitOk;
}

}  // namespace freshet::cli
