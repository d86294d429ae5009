#include "gateway/proxy/mailbox.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace freshet::gateway {

Mailbox::Mailbox() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

Mailbox::~Mailbox() { close(fd_); }

void Mailbox::Post(Task task) {
  bool first = false;
  {
    const std::scoped_lock lock(mutex_);
    first = tasks_.empty();
    tasks_.push_back(std::move(task));
  }
  if (first) eventfd_write(fd_, 1);
}

void Mailbox::PostAll(std::vector<Task>& tasks) {
  if (tasks.empty()) return;
  bool first = false;
  {
    const std::scoped_lock lock(mutex_);
    first = tasks_.empty();
    std::ranges::move(tasks, std::back_inserter(tasks_));
  }
  tasks.clear();
  if (first) eventfd_write(fd_, 1);
}

void Mailbox::TakeAll(std::vector<Task>& tasks) {
  eventfd_t count = 0;
  eventfd_read(fd_, &count);
  const std::scoped_lock lock(mutex_);
  tasks.swap(tasks_);
}

}  // namespace freshet::gateway
