#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/progress.h"
#include "pipeline/survey.h"
#include "pipeline/verifier.h"
#include "service/control.h"
#include "service/wiring.h"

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
  return VerifyAtRest(plan, *database, *OpenSink(config),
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
VerifyReport RepairAlone(Config config, SinkKind sink, ControlClient& client) {
  std::erase_if(config.sections, [&](const SinkSection& section) { return section.kind != sink; });
  if (sink != SinkKind::kRedis) config.redis = {};
  Deployment deployment(std::move(config));
  deployment.Start();
  return VerifyLive(client, true, [&] {
    if (const std::optional<Error> refusal = deployment.refusal()) throw Error(*refusal);
  });
}

// Returns whether the sink is equal to the database, or has been made so.
bool VerifySink(const Config& config, SinkKind sink, bool repair, const std::string& label) {
  ControlClient client(config, sink);
  VerifyReport report;
  if (client.AskStatus()) {
    report = VerifyLive(client, repair, [] {});
  } else if (repair) {
    report = RepairAlone(config, sink, client);
  } else {
    fmt::print(stderr,
               "Freshet is not running, so changes that it has yet to read count as drift.\n");
    report = VerifyAlone(config.For(sink));
  }

  for (const std::string& example : report.examples) fmt::print("{}\n", example);
  if (report.drift() == 0) {
    fmt::print("{}{} rows checked: no drift\n", label, Grouped(report.rows));
    return true;
  }
  fmt::print("{}{} rows checked: {} missing, {} extra, {} different; {}\n", label,
             Grouped(report.rows), Grouped(report.missing), Grouped(report.extra),
             Grouped(report.different),
             repair ? "all repaired" : "`freshet verify --repair` corrects them");
  return repair;
}

}  // namespace

int Verify(const Config& config, const Sinks& sinks, bool repair) {
  Sinks comparable = sinks;
  std::erase_if(comparable, [](SinkKind sink) {
    return sink != SinkKind::kRedis && sink != SinkKind::kSearch;
  });
  if (comparable.empty() || !config.has_database()) {
    throw Error(ErrorKind::kConfig,
                "there is nothing to compare: `verify` compares Redis or search with a database",
                "for Kafka, history and KurrentDB, `freshet status` counts any gaps");
  }
  bool equal = true;
  for (const SinkKind sink : comparable) {
    equal &= VerifySink(config, sink, repair,
                        comparable.size() > 1 ? fmt::format("{}: ", NameOf(sink)) : "");
  }
  return equal ? kExitOk : kExitFailed;
}

}  // namespace freshet::cli
