#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <optional>

#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/wiring.h"
#include "core/log.h"
#include "gateway/gateway.h"
#include "http/server.h"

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

  std::promise<Error> refusal;
  std::future<Error> refused = refusal.get_future();
  Deployment deployment(config, [&](const Error& error) { refusal.set_value(error); });
  Exchange& exchange = deployment.pipeline.exchange();
  std::optional<http::Server> http;
  if (config.http) http.emplace(*config.http, [&] { return exchange.status(); });
  const gateway::Gateway gateway(config, *deployment.source, exchange);

  log::Info("Freshet {}: {} from {}/{} to Redis at {}", FRESHET_VERSION, config.name,
            config.source.Address(), config.source.database, config.redis.Address());
  deployment.pipeline.Start();

  ProgressBar bar;
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const timespec interval{0, 100'000'000};
  while (sigtimedwait(&stop_signals, nullptr, &interval) < 0) {
    if (refused.wait_for(std::chrono::seconds(0)) == std::future_status::ready) throw refused.get();
    if (terminal) bar.Show(exchange.status());
  }
  log::Info("stopping");
  ExitSoonRegardless();
  return kExitOk;
}

}  // namespace freshet::cli
