#include <fmt/core.h>

#include "cli/commands.h"
#include "core/text.h"
#include "gateway/writes/replayer.h"
#include "service/wiring.h"

namespace freshet::cli {
namespace {

// The names of the columns, and not their values.
std::string DescribeRejected(const gateway::Rejection& rejection) {
  const auto write = gateway::QueuedWrite::Parse(rejection.write);
  std::vector<std::string> names;
  for (gateway::CellReader fields(write.fields); !fields.done(); fields.Next()) {
    names.push_back(Printable(fields.Text()));
  }
  std::string_view action = gateway::Adds(write.verb) ? "add to " : "set ";
  if (write.verb == gateway::Verb::kClear) action = "clear ";
  if (write.verb == gateway::Verb::kDelete) action = "delete";
  return fmt::format("{}  {}{}", Printable(write.key), action, Join(names, ", "));
}

}  // namespace

int Rejected(const Config& config, bool retry, bool drop) {
  constexpr size_t kPageWrites = 1000;
  const std::unique_ptr<Source> source = MakeSource(config);
  gateway::Replayer replayer(config, *source);
  size_t seen = 0;
  size_t kept = 0;
  for (auto page = replayer.Rejections("", kPageWrites); !page.empty();
       page = replayer.Rejections(page.back().id, kPageWrites)) {
    for (gateway::Rejection& rejection : page) {
      ++seen;
      try {
        if (retry) replayer.Retry(rejection);
        if (drop) replayer.Drop(rejection);
        if (retry || drop) continue;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kUnavailable) throw;
        rejection.reason = error.cause();
      }
      ++kept;
      fmt::print("{}\n  {}\n", DescribeRejected(rejection), rejection.reason);
    }
  }
  if (retry || drop) fmt::print("{} {}, ", seen - kept, retry ? "applied" : "dropped");
  fmt::print("{} rejected\n", kept);
  return kept == 0 ? kExitOk : kExitFailed;
}

}  // namespace freshet::cli
