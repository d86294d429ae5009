#include "gateway/aside/services.h"

#include <utility>

namespace freshet::gateway::aside {

std::optional<LocalLeases::Obstacle> LocalLeases::Take(std::span<const std::string_view> keys,
                                                       Clock::time_point now,
                                                       Clock::duration hold) {
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto found = leases_.find(Hash(keys[i]));
    if (found != leases_.end() && found->second.until > now) {
      return Obstacle{i, found->second.until};
    }
  }
  // Only leases that were never filled pile up, and losing a live one costs one more load.
  if (leases_.size() >= kMaxLeases) leases_.clear();
  for (const std::string_view key : keys) leases_[Hash(key)] = {now, now + hold};
  return std::nullopt;
}

void LocalLeases::End(std::string_view key, Clock::time_point began) {
  const std::scoped_lock lock(mutex_);
  const auto found = leases_.find(Hash(key));
  if (found != leases_.end() && found->second.began == began) leases_.erase(found);
}

bool LocalLeases::Held(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  return leases_.contains(Hash(key));
}

std::string Services::MakeToken(std::string_view lease, Clock::time_point began) const {
  return std::string(lease) + process_ + std::to_string(began.time_since_epoch().count());
}

std::optional<Clock::time_point> Services::Began(std::string_view token) const {
  const size_t at = token.find(process_);
  if (at == token.npos) return std::nullopt;
  const auto ticks = ParseNumber<Clock::rep>(token.substr(at + process_.size()));
  if (!ticks) return std::nullopt;
  return Clock::time_point(Clock::duration(*ticks));
}

void Services::Listen(std::shared_ptr<Mailbox> mailbox, Listener listener) {
  const std::scoped_lock lock(mutex_);
  listeners_.emplace_back(std::move(mailbox), std::move(listener));
}

void Services::Announce(LoadResult result) {
  const auto shared = std::make_shared<const LoadResult>(std::move(result));
  const std::scoped_lock lock(mutex_);
  for (const auto& [mailbox, listener] : listeners_) {
    mailbox->Post([shared, listener = listener] { listener(*shared); });
  }
}

}  // namespace freshet::gateway::aside
