#pragma once

#include <chrono>

namespace freshet {

// A flag that any thread can raise and that poll() can wait for.
class Waker {
 public:
  Waker();
  ~Waker();
  Waker(const Waker&) = delete;
  Waker& operator=(const Waker&) = delete;

  void Raise() const;
  void Lower() const;

  // Waits until the flag is raised or `timeout` passes. Returns whether it is raised.
  bool Wait(std::chrono::milliseconds timeout) const;

  // The same, but also ends when `socket` can be read. Returns whether it can.
  bool WaitReadable(int socket, std::chrono::milliseconds timeout) const;

 private:
  int fd_;
};

}  // namespace freshet
