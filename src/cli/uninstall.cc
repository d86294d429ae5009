#include <fmt/core.h>

#include <iostream>

#include "cli/commands.h"
#include "core/text.h"
#include "gateway/writes/admin.h"
#include "relay/relay.h"
#include "service/control.h"
#include "service/wiring.h"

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

void PrintThings(const std::string& place, const std::vector<std::string>& things) {
  if (!things.empty()) fmt::print("In {}:\n", place);
  for (const std::string& thing : things) fmt::print("  {}\n", thing);
}

std::vector<std::string> InSink(const Config& config, bool remove) {
  return config.has_database() ? OpenSink(config)->Installed(remove)
                               : relay::Installed(config, OpenSink, remove);
}

void List(const Config& config) {
  const bool in_redis = config.sink == SinkKind::kRedis;
  PrintThings(in_redis ? "Redis at " + config.redis.Address() : std::string(NameOf(config.sink)),
              InSink(config, false));
  if (!config.has_database()) return;
  const std::unique_ptr<Source> source = MakeSource(config);
  std::vector<std::string> things = source->Connect()->Installed(false);
  if (in_redis) {
    for (const std::string& table : gateway::InstalledJournal(config, *source, false)) {
      things.push_back(table);
    }
  }
  PrintThings("the database at " + config.source.Address(), things);
}

void Remove(const Config& config) {
  const std::unique_ptr<Source> source = config.has_database() ? MakeSource(config) : nullptr;
  const bool has_queue = source && config.sink == SinkKind::kRedis;
  if (has_queue) gateway::DrainQueue(config, *source);
  InSink(config, true);
  if (source) source->Connect()->Installed(true);
  // After the queue, or its writes could be applied again.
  if (has_queue) gateway::InstalledJournal(config, *source, true);
}

}  // namespace

int Uninstall(const Config& config, const Sinks& sinks, bool confirmed) {
  for (const SinkKind sink : sinks) {
    ControlClient client(config, sink);
    if (client.AskStatus()) {
      throw Error(ErrorKind::kUnavailable,
                  fmt::format("`{}` is running, and would build it all again", config.name),
                  "stop every `freshet run` with this name, and then uninstall");
    }
    if (client.met_stranger()) throw client.NotRunning();
  }
  for (const SinkKind sink : sinks) List(config.For(sink));
  if (!confirmed && !Confirm()) {
    fmt::print("Nothing was removed. With --yes there is no question.\n");
    return kExitFailed;
  }
  for (const SinkKind sink : sinks) {
    Remove(config.For(sink));
    fmt::print("Uninstalled: {}\n", NameOf(sink));
  }
  return kExitOk;
}

}  // namespace freshet::cli
