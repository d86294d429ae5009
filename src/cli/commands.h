#pragma once

#include <chrono>
#include <string>

#include "config/config.h"

// The commands. Each returns an exit code or throws Error; results go to standard output, and
// progress and logs to standard error.
namespace freshet::cli {

inline constexpr int kExitOk = 0;
inline constexpr int kExitFailed = 1;  // Also drift, a timeout or a pipeline that is not healthy.
inline constexpr int kExitMisconfigured = 2;

int Run(const Config& config);
int Init(const Config& config);
int Check(const Config& config);
int Wait(const Config& config, std::chrono::milliseconds timeout);
int Status(const Config& config, bool as_json);
int Verify(const Config& config, bool repair);
int Backfill(const Config& config, const std::string& table);
int Bypass(const Config& config, bool on);
int Rejected(const Config& config, bool retry, bool drop);
int Uninstall(const Config& config, bool confirmed);

}  // namespace freshet::cli
