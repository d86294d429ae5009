#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <optional>

#include "cli/commands.h"
#include "cli/progress.h"
#include "connect/connectors.h"
#include "core/log.h"
#include "gateway/gateway.h"
#include "http/api.h"
#include "http/server.h"
#include "service/deployment.h"

namespace freshet::cli {
namespace {

// A server that has stopped answering can hold a thread for longer than a supervisor will wait.
// Leaving without it loses nothing, as with any crash.
void ExitSoonRegardless() {
  constexpr unsigned kSeconds = 5;
  std::signal(SIGALRM, [](int) {
    constexpr std::string_view kNote = "exiting without a server that is not answering\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kNote.data(), kNote.size());
    std::_Exit(kExitOk);
  });
  alarm(kSeconds);
}

// At the usual soft limit of 1,024, the listeners' clients could leave the pipelines no descriptor.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// By default malloc gives the memory of a few large rows back to the kernel as soon as they are
// freed, and the next ones pay for a page fault every 4 KB: a third of the cost of loading them.
void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
}

}  // namespace

int Run(const Config& config) {
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);  // Inherited by every thread.

  RaiseDescriptorLimit();
  KeepFreedMemory();

  Deployment deployment(config);
  std::optional<gateway::Gateway> gateway;
  if (Flow* in_redis = deployment.Find(SinkKind::kRedis)) {
    gateway.emplace(deployment.gateway_config(), deployment.gateway_source(), in_redis->exchange());
  }

  connect::Connectors connectors(deployment.config());
  std::optional<http::Server> http;
  if (config.http) {
    connectors.Start();
    gateway::Gateway* const reader = gateway && config.has_database() ? &*gateway : nullptr;
    http.emplace(*config.http, http::AllRoutes({deployment, connectors, reader}));
  }

  deployment.Start();
  if (gateway && config.gateway) log::Info("the gateway is at {}", config.gateway->Address());
  if (http) {
    log::Info("the console is at {}://{}", config.http->tls.enabled ? "https" : "http",
              config.http->Address());
  }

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
