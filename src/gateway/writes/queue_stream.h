#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "gateway/writes/queue_format.h"
#include "redis/router.h"

namespace freshet::gateway {

inline std::string QueueKey(const Config& config) { return config.OwnPrefix() + "queue"; }

// The write-behind queue in Redis: the stream `freshet:<name>:queue`. Each entry is read once, from
// the oldest on. For one thread; calls throw as redis::Router does.
class QueueStream {
 public:
  explicit QueueStream(const Config& config);

  redis::Router& connection() { return redis_; }

  // The next entries, a page at a time. None at the end.
  std::vector<QueueEntryPtr> Read();
  // Appends `entry` and sets its id. Returns the entries that had not been read, which precede it.
  // Only after kRejected is it certain that the entry is not there.
  std::vector<QueueEntryPtr> Append(QueueEntry& entry);
  void Remove(std::span<const std::string> ids);
  bool Has(const std::string& id);

  // What could make this Redis lose the queue. Goes by INFO, since managed services refuse CONFIG.
  std::vector<Error> Dangers();

 private:
  std::string Unread();
  std::vector<QueueEntryPtr> TakeEntries(resp::Cursor& reply);

  std::string key_;
  redis::Router redis_;
  const redis::Router::Node* node_ = nullptr;  // Where `cursor_` was read.
  std::string block_;
  std::string cursor_ = "0-0";
};

}  // namespace freshet::gateway
