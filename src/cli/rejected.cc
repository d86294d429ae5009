#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cli/commands.h"
#include "core/text.h"
#include "gateway/writes/replayer.h"
#include "service/control.h"
#include "service/wiring.h"
#include "sinks/search/rejections.h"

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

struct RejectedCount {
  size_t seen = 0;
  size_t kept = 0;
};

void HandleWrites(const Config& config, bool retry, bool drop, RejectedCount& count) {
  constexpr size_t kPageWrites = 1000;
  const std::unique_ptr<Source> source = MakeSource(config);
  gateway::Replayer replayer(config, *source);
  for (auto page = replayer.Rejections("", kPageWrites); !page.empty();
       page = replayer.Rejections(page.back().id, kPageWrites)) {
    for (gateway::Rejection& rejection : page) {
      ++count.seen;
      try {
        if (retry) replayer.Retry(rejection);
        if (drop) replayer.Drop(rejection);
        if (retry || drop) continue;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kUnavailable) throw;
        rejection.reason = error.cause();
      }
      ++count.kept;
      fmt::print("{}\n  {}\n", DescribeRejected(rejection), rejection.reason);
    }
  }
}

// Only the pipeline may write a document, and it writes the row as it is now. Returns those that
// are refused still.
std::vector<search::Rejection> RetryDocuments(const Config& config,
                                              std::span<const search::Rejection> rejections) {
  constexpr size_t kKeysPerQuestion = 100;
  if (!config.has_database()) {
    throw Error(ErrorKind::kConfig, "with a Kafka source there is no row to read again",
                "run `freshet backfill TABLE` to read its topic again");
  }
  ControlClient client(config, SinkKind::kSearch);
  if (!client.AskStatus()) throw client.NotRunning();
  Patience patience;
  const auto waiting = [&](const Answer& answer) { patience.Note(answer.status); };
  redis::Words keys;
  for (const search::Rejection& rejection : rejections) {
    keys.push_back(rejection.key);
    if (keys.size() < kKeysPerQuestion && &rejection != &rejections.back()) continue;
    client.Await("reload", redis::EncodeWords(std::exchange(keys, {})), waiting);
  }
  client.Await("wait", "", waiting);
  return search::ListRejections(config);
}

void HandleDocuments(const Config& config, bool retry, bool drop, RejectedCount& count) {
  std::vector<search::Rejection> rejections = search::ListRejections(config);
  const size_t found = rejections.size();
  if (found > 0 && retry) rejections = RetryDocuments(config, rejections);
  if (drop) search::DropRejections(config, std::exchange(rejections, {}));
  count.seen += std::max(found, rejections.size());
  count.kept += rejections.size();
  for (const search::Rejection& rejection : rejections) {
    fmt::print("{}  document\n  {}\n", Printable(rejection.key), rejection.reason);
  }
}

}  // namespace

int Rejected(const Config& config, bool retry, bool drop) {
  RejectedCount count;
  if (config.has_redis() && config.has_database()) HandleWrites(config, retry, drop, count);
  if (config.search) HandleDocuments(config, retry, drop, count);
  if (retry || drop) fmt::print("{} {}, ", count.seen - count.kept, retry ? "applied" : "dropped");
  fmt::print("{} rejected\n", count.kept);
  return count.kept == 0 ? kExitOk : kExitFailed;
}

}  // namespace freshet::cli
