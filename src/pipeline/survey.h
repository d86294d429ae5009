#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/config.h"
#include "core/source.h"
#include "sinks/sink.h"
#include "views/plan.h"

namespace freshet {

// What a run would find, before it writes anything. `freshet check` prints it.
struct Survey {
  std::vector<Error> problems;
  std::set<std::string> occupied;    // Patterns that the checkpoint lacks, and that match keys.
  std::vector<std::string> retired;  // Patterns that the checkpoint has, and no entry maps.
};

// The patterns of a plan's views and of the config's queries.
std::vector<std::string> PatternsOf(const Config& config, const Plan& plan);

// `owned` are patterns whose keys are known to be Freshet's, though `stored` may have lost them.
// With `tables_required`, a table that the config names and the database lacks is a problem.
Survey TakeSurvey(const Config& config, const Plan& plan, Database& database, Sink& sink,
                  const Checkpoint& stored, const std::set<std::string>& owned,
                  bool tables_required);

// What ends a session whose plan is outdated.
Error SchemaChanged();

// One error for all of `problems`, which must not be empty.
Error Combine(const std::vector<Error>& problems);

}  // namespace freshet
