#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <optional>

#include "cli/commands.h"
#include "cli/progress.h"
#include "core/log.h"
#include "gateway/gateway.h"
#include "http/server.h"
#include "service/deployment.h"

namespace freshet::cli {
namespace {

// A server that has stopped answering can hold a thread for longer than a supervisor will wait.
// Leaving without it loses nothing, as with any crash.
void ExitSoonRegardless() {
  constexpr unsigned kSeconds = 5;
  std::signal(SIGALRM, [](int) { std::_Exit(kExitOk); });  // NOLINT(cert-err33-c)
  alarm(kSeconds);
}

}  // namespace

int Run(const Config& config) {
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);  // Inherited by every thread.

  Deployment deployment(config);
  std::optional<gateway::Gateway> gateway;
  if (Flow* in_redis = deployment.Find(SinkKind::kRedis)) {
    gateway.emplace(deployment.gateway_config(), deployment.gateway_source(), in_redis->exchange());
  }
  const auto worst = [&] {
    const std::vector<PipelineStatus> all = deployment.Status();
    const auto found = std::ranges::find(all, false, &PipelineStatus::healthy);
    return found != all.end() ? *found : all.at(0);
  };
  std::optional<http::Server> http;
  if (config.http) http.emplace(*config.http, worst);
  deployment.Start();

  ProgressBar bar;
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const timespec interval{0, 100'000'000};
  while (sigtimedwait(&stop_signals, nullptr, &interval) < 0) {
    if (const std::optional<Error> refusal = deployment.refusal()) throw Error(*refusal);
    if (terminal) bar.Show(deployment.Status());
  }
  log::Info("stopping");
  ExitSoonRegardless();
  return kExitOk;
}

}  // namespace freshet::cli
