#pragma once

#include <memory>
#include <vector>

#include "gateway/proxy/access.h"
#include "gateway/proxy/route.h"

namespace freshet::gateway {

// One loop's connections to Redis for one identity: the one that its clients share, and spare ones
// for clients that need their own for a while.
class Login {
 public:
  Login(const Surroundings& around, const Identity& identity, std::shared_ptr<Access::User> user);
  Login(const Login&) = delete;
  Login& operator=(const Login&) = delete;

  const Identity& identity() const { return identity_; }
  const std::shared_ptr<Access::User>& user() const { return user_; }
  Route& shared() { return *shared_; }

  std::unique_ptr<Route> Borrow();
  // `link` must have no state and no outstanding command.
  void Return(std::unique_ptr<Route> link);

  // Closes the spare connections that have not been needed since the last call.
  void DropUnusedSpares();
  void DropSpares();

 private:
  const Surroundings& around_;
  const Identity identity_;
  std::shared_ptr<Access::User> user_;
  std::unique_ptr<Route> shared_;
  std::vector<std::unique_ptr<Route>> spares_;
  size_t unused_spares_ = 0;
};

// Closes `link`, which may be the one whose callback is running.
void Discard(EventLoop& loop, std::unique_ptr<Route> link);

}  // namespace freshet::gateway
