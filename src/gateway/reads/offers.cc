#include "gateway/reads/offers.h"

#include <chrono>
#include <utility>

namespace freshet::gateway {
namespace {

constexpr std::chrono::milliseconds kOfferEvery{5};

}  // namespace

Offers::Offers(Mirror& mirror)
    : mirror_(mirror), thread_([this](const std::stop_token& stop) { Work(stop); }) {}

void Offers::Add(Fill fill) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(holding_, true)) {
    held_.push_back(std::move(fill));
  } else {
    mirror_.Offer(std::move(fill));
    wake_.notify_one();
  }
}

void Offers::Work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [this] { return holding_; }) && !stop.stop_requested()) {
    wake_.wait_for(lock, stop, kOfferEvery, [] { return false; });
    holding_ = !held_.empty();
    for (Fill& fill : std::exchange(held_, {})) mirror_.Offer(std::move(fill));
  }
}

}  // namespace freshet::gateway
