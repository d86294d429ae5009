#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "config/config.h"
#include "pipeline/exchange.h"

// The commands. Each returns an exit code or throws Error; results go to standard output, and
// progress and logs to standard error.
namespace freshet::cli {

inline constexpr int kExitOk = 0;
inline constexpr int kExitFailed = 1;  // Also drift, a timeout or a pipeline that is not healthy.
inline constexpr int kExitMisconfigured = 2;

// As typed; empty or false where left out.
struct HistoryArguments {
  std::string table;
  std::string key;
  std::string op;
  std::string txn;
  std::string since;
  std::string until;
  std::string as_of;
  std::string after;
  uint64_t limit = 0;
  bool follow = false;
  bool stats = false;
  bool forget = false;
  bool json = false;
};

// The sinks that a command is to act on.
using Sinks = std::vector<SinkKind>;

int Run(const Config& config);
int Init(const Config& config);
int Check(const Config& config);
int Wait(const Config& config, const Sinks& sinks, std::chrono::milliseconds timeout);
int Status(const Config& config, bool as_json);
int Verify(const Config& config, const Sinks& sinks, bool repair);
int Backfill(const Config& config, const Sinks& sinks, const BackfillRequest& request);
int Pause(const Config& config, const Sinks& sinks, bool on);
int Bypass(const Config& config, bool on);
int History(const Config& config, const HistoryArguments& arguments);
int Rejected(const Config& config, bool retry, bool drop);
int Uninstall(const Config& config, const Sinks& sinks, bool confirmed);

}  // namespace freshet::cli
