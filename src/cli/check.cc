#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "cli/commands.h"
#include "cli/progress.h"
#include "gateway/writes/admin.h"
#include "pipeline/survey.h"
#include "relay/relay.h"
#include "service/wiring.h"
#include "views/binding.h"

namespace freshet::cli {
namespace {

const char* WorkFor(const View& view, const Checkpoint& stored, const Survey& survey) {
  const auto found = stored.views.find(view.pattern.text());
  if (found == stored.views.end()) {
    return survey.occupied.contains(view.pattern.text()) ? "adopt" : "build";
  }
  if (found->second.definition != view.definition || stored.position.empty()) return "rebuild";
  return found->second.ready ? "keep" : "resume";
}

void PrintWork(const Config& config, const Plan& plan, const Checkpoint& stored,
               const Survey& survey) {
  for (size_t id = 0; id < plan.size(); ++id) {
    const View& view = plan.view(id);
    const std::string& table = view.schema->name;
    const std::string rows = AboutRows(view.schema->estimated_rows);
    if (view.is_rule()) {
      fmt::print("  guard   {}  (deleted when {} changes; all of them if the rule is new)\n",
                 view.entry.key.text, table);
    } else if (view.entry.shape == Shape::kEvents) {
      const bool snapshot =
          view.backfilled && config.start_at.empty() && !stored.feeds.contains(table);
      fmt::print("  follow  {}{}\n", table, snapshot ? "  (with a snapshot, " + rows + ")" : "");
    } else if (view.is_feed()) {
      fmt::print("  append  {}  (the changes of {})\n",
                 KeyTemplateOf(config, view.entry, *view.schema), table);
    } else {
      fmt::print("  {:<8}{}  ({}, {}{})\n", WorkFor(view, stored, survey),
                 KeyTemplateOf(config, view.entry, *view.schema), table, rows,
                 view.entry.on_demand ? ", on demand" : "");
    }
  }
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (!plan.uses[table].has_links()) continue;
    fmt::print("  index   the foreign keys of {}, whose cascades the log does not show\n",
               plan.tables[table]->name);
  }
  for (const std::string& pattern : survey.retired) {
    fmt::print("  delete  {}  (no entry maps these keys now)\n", pattern);
  }
}

// Prints what is wrong with one pipeline, or else what a run would do. Returns whether all is well.
bool CheckPipeline(const Config& config, std::set<std::string>& printed) {
  // Both servers are tried, so that one run names every problem.
  std::vector<Error> problems;
  const auto attempt = [&](const auto& step) {
    try {
      std::ranges::copy(step(), std::back_inserter(problems));
    } catch (const Error& error) {
      problems.push_back(error);
    }
  };
  std::unique_ptr<Source> source;
  std::unique_ptr<Database> database;
  std::unique_ptr<Sink> sink;
  Plan plan;
  Checkpoint stored;
  Survey survey;
  if (config.has_database()) {
    source = MakeSource(config);
    attempt([&] {
      database = source->Connect();
      plan = MakePlan(config, database->ReadCatalog());
      return std::vector<Error>();
    });
    attempt([&] {
      sink = OpenSink(config);
      stored = sink->Load().value_or(Checkpoint());
      return std::vector<Error>();
    });
  } else {
    attempt([&] { return relay::Check(config, OpenSink); });
  }
  if (source && problems.empty()) {
    attempt([&] {
      survey = TakeSurvey(config, plan, *database, *sink, stored, {}, true);
      return survey.problems;
    });
    if (config.sink == SinkKind::kRedis) {
      attempt([&] { return gateway::CheckWriteGrants(config, plan, *source); });
      attempt([&] { return gateway::CheckQueue(config); });
    }
  }

  const auto print_once = [&](const std::string& line) {
    if (printed.insert(line).second) fmt::print("{}\n", line);
  };
  for (const std::string& notice : plan.notices) print_once("notice: " + notice);
  for (const Error& problem : problems) print_once("error: " + problem.Describe());
  if (!problems.empty()) return false;
  fmt::print("The config, the {} and {} are in order.\n", source ? "database" : "topics",
             config.sink == SinkKind::kRedis ? "Redis" : NameOf(config.sink));
  if (source) fmt::print("A run would:\n");
  PrintWork(config, plan, stored, survey);
  return true;
}

}  // namespace

int Check(const Config& config) {
  std::set<std::string> printed;
  bool well = true;
  for (const SinkKind sink : config.Sinks()) well &= CheckPipeline(config.For(sink), printed);
  return well ? kExitOk : kExitMisconfigured;
}

}  // namespace freshet::cli
