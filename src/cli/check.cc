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

// What is wrong with one pipeline, or else what a run would find.
struct Findings {
  Config config;
  std::vector<Error> problems;
  Plan plan;
  Checkpoint stored;
  Survey survey;
};

Findings CheckPipeline(const Config& config) {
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
  return {config, std::move(problems), std::move(plan), std::move(stored), std::move(survey)};
}

std::string TitleOf(const Findings& found) {
  return std::string(found.config.sink == SinkKind::kRedis ? "Redis" : NameOf(found.config.sink));
}

}  // namespace

int Check(const Config& config) {
  std::set<std::string> printed;
  const auto print_once = [&](const std::string& line) {
    if (printed.insert(line).second) fmt::print("{}\n", line);
  };
  std::vector<Findings> all;
  std::vector<std::string> parts{"The config",
                                 config.has_database() ? "the database" : "the topics"};
  bool well = true;
  for (const SinkKind sink : config.Sinks()) {
    const Findings& found = all.emplace_back(CheckPipeline(config.For(sink)));
    for (const std::string& notice : found.plan.notices) print_once("notice: " + notice);
    for (const Error& problem : found.problems) print_once("error: " + problem.Describe());
    well &= found.problems.empty();
    parts.push_back(TitleOf(found));
  }
  if (!well) return kExitMisconfigured;
  if (all.empty()) {
    fmt::print("The config is in order. It has no sink, so a run would wait for connectors.\n");
    return kExitOk;
  }
  fmt::print("{} and {} are in order.\n", Join(std::span(parts).first(parts.size() - 1), ", "),
             parts.back());
  if (!config.has_database()) return kExitOk;
  for (const Findings& found : all) {
    fmt::print("A run would{}:\n", all.size() > 1 ? ", for " + TitleOf(found) : "");
    PrintWork(found.config, found.plan, found.stored, found.survey);
  }
  return kExitOk;
}

}  // namespace freshet::cli
