#include "pipeline/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "core/text.h"

namespace freshet {
namespace {

struct Claimant {
  KeyPattern pattern;
  int line = 0;
  bool adopt = false;
};

std::vector<Claimant> ClaimantsOf(const Config& config, const Plan& plan) {
  std::vector<Claimant> claimants;
  claimants.reserve(plan.views.size() + config.queries.size());
  for (size_t id = 0; id < plan.size(); ++id) {
    const View& view = plan.view(id);
    if (!view.owns_keys()) continue;
    claimants.push_back({view.pattern, view.entry.key.line, view.entry.adopt});
  }
  for (const QueryEntry& query : config.queries) {
    claimants.push_back({KeyPattern({query.key.text}, {}), query.key.line, query.adopt});
  }
  return claimants;
}

// Looks for keys that `claimants` would take over, in one scan.
void FindOccupied(const Config& config, const std::vector<Claimant>& claimants,
                  const std::set<std::string>& owned, Sink& sink, Survey& survey) {
  PatternIndex claimed;
  for (const Claimant& claimant : claimants) claimed.Add(claimant.pattern);
  PatternIndex ours;
  for (const std::string& text : owned) ours.Add(KeyPattern::FromText(text));
  std::set<size_t> decided;
  std::string cursor;
  do {
    for (const std::string& key : sink.ScanKeys(claimed.CommonPrefix(), cursor)) {
      const size_t number = claimed.Find(key);
      if (number == PatternIndex::kNone || decided.contains(number)) continue;
      const Claimant& claimant = claimants[number];
      survey.occupied.insert(claimant.pattern.text());
      if (claimant.adopt || owned.contains(claimant.pattern.text())) {
        decided.insert(number);
      } else if (ours.Find(key) == PatternIndex::kNone) {
        decided.insert(number);
        survey.problems.push_back(config.ErrorAt(
            claimant.line,
            fmt::format("{} that this entry would own, such as `{}`",
                        config.sink == SinkKind::kRedis ? "Redis already has keys"
                                                        : "the index already has documents",
                        Printable(key.substr(0, 200))),
            "choose another `key`, or add `adopt: true` (--adopt without a file) to let Freshet "
            "overwrite them and delete those that have no row"));
      }
    }
  } while (!cursor.empty() && decided.size() < claimants.size());
}

}  // namespace

std::vector<std::string> PatternsOf(const Config& config, const Plan& plan) {
  std::vector<std::string> patterns;
  for (const Claimant& claimant : ClaimantsOf(config, plan)) {
    patterns.push_back(claimant.pattern.text());
  }
  return patterns;
}

Survey TakeSurvey(const Config& config, const Plan& plan, Database& database, Sink& sink,
                  const Checkpoint& stored, const std::set<std::string>& owned,
                  bool tables_required) {
  Survey survey{.problems = plan.problems};
  if (tables_required) {
    for (const auto& [table, error] : plan.missing) survey.problems.push_back(error);
  }
  std::ranges::copy(database.Check(plan.tables), std::back_inserter(survey.problems));
  std::ranges::copy(sink.Check(plan), std::back_inserter(survey.problems));
  if (!survey.problems.empty()) return survey;

  std::set<std::string> known = owned;
  for (const auto& [pattern, progress] : stored.views) known.insert(pattern);
  std::set<std::string> retired = known;
  std::vector<Claimant> claimants = ClaimantsOf(config, plan);
  std::erase_if(claimants, [&](const Claimant& claimant) {
    retired.erase(claimant.pattern.text());
    return stored.views.contains(claimant.pattern.text());
  });
  survey.retired.assign(retired.begin(), retired.end());
  if (!claimants.empty()) FindOccupied(config, claimants, known, sink, survey);
  return survey;
}

Error SchemaChanged() {
  return {ErrorKind::kSchemaChanged, "the schema has changed", "none is needed"};
}

Error Combine(const std::vector<Error>& problems) {
  std::string cause;
  for (size_t i = 0; i + 1 < problems.size(); ++i) cause += problems[i].Describe() + "\n";
  return {problems.back().kind(), cause + problems.back().cause(), problems.back().cure()};
}

}  // namespace freshet
