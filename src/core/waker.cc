#include "core/waker.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace freshet {

Waker::Waker() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (fd_ < 0) throw std::system_error(errno, std::generic_category(), "eventfd");
}

Waker::~Waker() { close(fd_); }

void Waker::Raise() const { eventfd_write(fd_, 1); }

void Waker::Lower() const {
  eventfd_t count = 0;
  eventfd_read(fd_, &count);
}

bool Waker::Wait(std::chrono::milliseconds timeout) const {
  pollfd flag{fd_, POLLIN, 0};
  return poll(&flag, 1, static_cast<int>(timeout.count())) > 0;
}

bool Waker::WaitReadable(int socket, std::chrono::milliseconds timeout) const {
  std::array<pollfd, 2> fds{{{socket, POLLIN, 0}, {fd_, POLLIN, 0}}};
  return poll(fds.data(), fds.size(), static_cast<int>(timeout.count())) > 0 && fds[0].revents != 0;
}

}  // namespace freshet
