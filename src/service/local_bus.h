#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/waker.h"
#include "redis/bus.h"

// Questions and answers between processes of one machine, for which no server need be up. Each
// process listens on one of a few abstract Unix sockets, which leave nothing behind, and answers
// only its own user and root.
namespace freshet {

class LocalResponder {
 public:
  using Handler = std::function<redis::Words(const redis::Words& question)>;  // Must not throw.

  // If too many processes share `name` already, this one does not listen.
  LocalResponder(const std::string& name, Handler handler);
  ~LocalResponder();
  LocalResponder(const LocalResponder&) = delete;
  LocalResponder& operator=(const LocalResponder&) = delete;

 private:
  void Serve();

  Handler handler_;
  int listener_;
  Waker stop_;
  std::thread thread_;
};

class LocalAsker {
 public:
  // Any user can listen on such a socket, so it asks only its own user's processes. Root also
  // asks those of `service_users`.
  LocalAsker(std::string name, std::vector<uid_t> service_users)
      : name_(std::move(name)), service_users_(std::move(service_users)) {}

  // Asks each process in turn, until `hear` returns true of an answer.
  void Ask(const redis::Words& question, const std::function<bool(const redis::Words&)>& hear);

  // The user of a process that the last Ask() passed over.
  std::optional<uid_t> stranger() const { return stranger_; }

 private:
  std::string name_;
  std::vector<uid_t> service_users_;
  std::optional<uid_t> stranger_;
  int first_ = 0;  // The last to satisfy.
};

}  // namespace freshet
