#include "pipeline/election.h"

#include <utility>

namespace freshet {

bool Election::Win() {
  if (exchange_.leading()) return true;
  if (renewer_.joinable()) renewer_.join();
  std::unique_ptr<Lease> lease = lease_ ? std::exchange(lease_, nullptr) : source_.OpenLease();
  const bool held = lease->Hold();
  lease_ = std::move(lease);
  if (!held) return false;
  exchange_.SetLeading(true);
  renewer_ = std::jthread([this](const std::stop_token& stop) { Renew(stop); });
  return true;
}

void Election::Renew(const std::stop_token& stop) {
  constexpr auto kInterval = std::chrono::milliseconds(Lease::kLife) / 6;
  const Waker stopped;
  const std::stop_callback wake(stop, [&] { stopped.Raise(); });
  try {
    while (!stopped.Wait(kInterval) && lease_->Hold()) {
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next Win() reports what is wrong
  }
  lease_.reset();
  exchange_.SetLeading(false);
}

}  // namespace freshet
