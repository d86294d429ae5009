#include <fmt/core.h>

#include <future>
#include <numeric>

#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/wiring.h"
#include "pipeline/survey.h"
#include "pipeline/verifier.h"
#include "sinks/redis/redis_sink.h"

namespace freshet::cli {
namespace {

// With no pipeline running, nothing will correct what differs, so all of it is drift.
VerifyReport VerifyAlone(const Config& config) {
  const std::unique_ptr<Source> source = MakeSource(config);
  const std::unique_ptr<Database> database = source->Connect();
  const Plan plan = MakePlan(config, database->ReadCatalog());
  if (!plan.problems.empty()) throw Combine(plan.problems);
  if (!plan.missing.empty()) throw Error(plan.missing.front().second);
  uint64_t total = 0;
  for (const auto& table : plan.tables) total += table->estimated_rows;
  ProgressBar bar;
  return VerifyAtRest(plan, *database, *redis::OpenSink(config),
                      [&](const VerifyReport& so_far) { bar.Show("verify", so_far.rows, total); });
}

// `check` may throw to give up.
VerifyReport VerifyLive(ControlClient& client, bool repair, const std::function<void()>& check) {
  ProgressBar bar;
  Patience patience;
  const auto settle = [&] {
    client.Await("wait", "", [&](const Answer& answer) {
      check();
      bar.Show(answer.status);
      patience.Note(answer.status);
    });
  };
  settle();
  const Answer done = client.Await("verify", repair ? "repair" : "", [&](const Answer& answer) {
    uint64_t total = 0;
    for (const TableStatus& table : answer.status.tables) total += table.rows_estimated;
    bar.Show("verify", answer.report.rows, total);
    patience.Note(answer.status);
  });
  if (repair && done.report.drift() > 0) settle();
  return done.report;
}

// Only a pipeline may write, so one is run for as long as the repair takes.
VerifyReport RepairAlone(const Config& config, ControlClient& client) {
  std::promise<Error> refusal;
  std::future<Error> refused = refusal.get_future();
  Deployment deployment(config, [&](const Error& error) { refusal.set_value(error); });
  deployment.pipeline.Start();
  return VerifyLive(client, true, [&] {
    if (refused.wait_for(std::chrono::seconds(0)) == std::future_status::ready) throw refused.get();
  });
}

}  // namespace

int Verify(const Config& config, bool repair) {
  ControlClient client(config);
  VerifyReport report;
  if (client.AskStatus()) {
    report = VerifyLive(client, repair, [] {});
  } else if (repair) {
    report = RepairAlone(config, client);
  } else {
    fmt::print(stderr,
               "Freshet is not running, so changes that it has yet to read count as drift.\n");
    report = VerifyAlone(config);
  }

  for (const std::string& example : report.examples) fmt::print("{}\n", example);
  if (report.drift() == 0) {
    fmt::print("{} rows checked: no drift\n", Grouped(report.rows));
    return kExitOk;
  }
  fmt::print("{} rows checked: {} missing, {} extra, {} different; {}\n", Grouped(report.rows),
             Grouped(report.missing), Grouped(report.extra), Grouped(report.different),
             repair ? "all repaired" : "`freshet verify --repair` corrects them");
  return repair ? kExitOk : kExitFailed;
}

}  // namespace freshet::cli
