#include "gateway/proxy/login.h"

#include <algorithm>
#include <utility>

namespace freshet::gateway {

Login::Login(const Surroundings& around, const Identity& identity,
             std::shared_ptr<Access::User> user)
    : around_(around),
      identity_(identity),
      user_(std::move(user)),
      shared_(std::make_unique<Route>(around, identity)) {}

std::unique_ptr<Route> Login::Borrow() {
  if (spares_.empty()) return std::make_unique<Route>(around_, identity_);
  std::unique_ptr<Route> link = std::move(spares_.back());
  spares_.pop_back();
  unused_spares_ = std::min(unused_spares_, spares_.size());
  return link;
}

void Login::Return(std::unique_ptr<Route> link) {
  link->take_push = nullptr;
  link->on_loss = nullptr;
  link->SetReading(true);
  spares_.push_back(std::move(link));
}

void Login::DropUnusedSpares() {
  const auto end = spares_.begin() + static_cast<ptrdiff_t>(unused_spares_);
  for (auto spare = spares_.begin(); spare != end; ++spare)
    Discard(around_.loop, std::move(*spare));
  spares_.erase(spares_.begin(), end);
  unused_spares_ = spares_.size();
}

void Login::DropSpares() {
  unused_spares_ = spares_.size();
  DropUnusedSpares();
}

void Discard(EventLoop& loop, std::unique_ptr<Route> link) {
  if (!link) return;
  link->on_loss = nullptr;
  link->Close();
  loop.Retire(std::move(link));
}

}  // namespace freshet::gateway
