#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/wiring.h"
#include "gateway/writes/admin.h"
#include "pipeline/survey.h"
#include "sinks/redis/redis_sink.h"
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

void PrintWork(const Plan& plan, const Checkpoint& stored, const Survey& survey) {
  fmt::print("A run would:\n");
  for (const View& view : plan.views) {
    fmt::print("  {:<8}{}  ({}, {}{})\n", WorkFor(view, stored, survey),
               KeyTemplateOf(view.entry, *view.schema), view.schema->name,
               AboutRows(view.schema->estimated_rows), view.entry.on_demand ? ", on demand" : "");
  }
  for (const View& rule : plan.rules) {
    fmt::print("  guard   {}  (deleted when {} changes; all of them if the rule is new)\n",
               rule.entry.key.text, rule.schema->name);
  }
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    if (plan.uses[table].parents.empty()) continue;
    fmt::print("  index   the foreign keys of {}, whose cascades the log does not show\n",
               plan.tables[table]->name);
  }
  for (const std::string& pattern : survey.retired) {
    fmt::print("  delete  {}  (no entry maps these keys now)\n", pattern);
  }
}

}  // namespace

int Check(const Config& config) {
  // Both servers are tried, so that one run names every problem.
  std::vector<Error> problems;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      problems.push_back(error);
    }
  };
  std::unique_ptr<Database> database;
  std::unique_ptr<Sink> sink;
  Plan plan;
  Checkpoint stored;
  Survey survey;
  const std::unique_ptr<Source> source = MakeSource(config);
  attempt([&] {
    database = source->Connect();
    plan = MakePlan(config, database->ReadCatalog());
  });
  attempt([&] {
    sink = redis::OpenSink(config);
    stored = sink->Load().value_or(Checkpoint());
  });
  if (problems.empty()) {
    survey = TakeSurvey(config, plan, *database, *sink, stored, {}, true);
    problems = survey.problems;
    attempt([&] {
      for (const Error& each : gateway::CheckWriteGrants(config, plan, *source)) {
        problems.push_back(each);
      }
      for (const Error& each : gateway::CheckQueue(config)) problems.push_back(each);
    });
  }

  for (const std::string& notice : plan.notices) fmt::print("notice: {}\n", notice);
  for (const Error& problem : problems) fmt::print("error: {}\n", problem.Describe());
  if (!problems.empty()) return kExitMisconfigured;
  fmt::print("The config, the database and Redis are in order.\n");
  PrintWork(plan, stored, survey);
  return kExitOk;
}

}  // namespace freshet::cli
