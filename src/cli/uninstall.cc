#include <fmt/core.h>

#include <iostream>

#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/wiring.h"
#include "core/text.h"
#include "gateway/writes/admin.h"
#include "sinks/redis/names.h"
#include "sinks/redis/redis_sink.h"

namespace freshet::cli {
namespace {

bool Confirm() {
  fmt::print("Remove all of this? [y/N] ");
  std::fflush(stdout);  // NOLINT(cert-err33-c)
  std::string line;
  std::getline(std::cin, line);
  const std::string answer = Lower(Trim(line));
  return answer == "y" || answer == "yes";
}

uint64_t RemoveKeys(Sink& sink, redis::Connection& connection, const PatternIndex& patterns) {
  uint64_t removed = 0;
  std::string cursor;
  do {
    size_t sent = 0;
    for (const std::string& key : sink.ScanKeys(patterns.CommonPrefix(), cursor)) {
      if (patterns.Find(key) == PatternIndex::kNone) continue;
      connection.Send({"UNLINK", key});
      ++sent;
    }
    for (; sent > 0; --sent) removed += static_cast<uint64_t>(connection.Expect().Next().number);
  } while (!cursor.empty());
  return removed;
}

}  // namespace

int Uninstall(const Config& config, bool confirmed) {
  if (ControlClient(config).AskStatus()) {
    throw Error(ErrorKind::kUnavailable,
                fmt::format("`{}` is running, and would build it all again", config.name),
                "stop every `freshet run` with this name, and then uninstall");
  }
  const std::unique_ptr<Source> source = MakeSource(config);
  const std::unique_ptr<Database> database = source->Connect();
  const std::unique_ptr<Sink> sink = redis::OpenSink(config);
  const Checkpoint stored = sink->Load().value_or(Checkpoint());

  PatternIndex mapped;
  fmt::print("In Redis at {}:\n  the keys {}*\n", config.redis.Address(), config.OwnPrefix());
  for (const auto& [pattern, progress] : stored.views) {
    fmt::print("  the keys {}\n", pattern);
    mapped.Add(KeyPattern::FromText(pattern));
  }
  std::vector<std::string> installed = database->Installed(false);
  for (const std::string& table : gateway::InstalledJournal(config, *source, false)) {
    installed.push_back(table);
  }
  if (!installed.empty()) fmt::print("In the database at {}:\n", config.source.Address());
  for (const std::string& thing : installed) fmt::print("  {}\n", thing);
  if (!confirmed && !Confirm()) {
    fmt::print("Nothing was removed. With --yes there is no question.\n");
    return kExitFailed;
  }

  gateway::DrainQueue(config, *source);
  // If this is cut short, the checkpoint still names the keys, but no longer vouches for them.
  redis::Connection connection(config.redis);
  if (mapped.size() > 0) connection.Call({"HDEL", redis::Names(config).Checkpoint(), "position"});
  database->Installed(true);
  uint64_t removed = mapped.size() > 0 ? RemoveKeys(*sink, connection, mapped) : 0;
  PatternIndex own;
  own.Add(KeyPattern({config.OwnPrefix(), ""}, {false}));
  removed += RemoveKeys(*sink, connection, own);
  // After the queue, or its writes could be applied again.
  gateway::InstalledJournal(config, *source, true);
  fmt::print("Uninstalled: {} keys removed\n", Grouped(removed));
  return kExitOk;
}

}  // namespace freshet::cli
