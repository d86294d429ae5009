#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "core/waker.h"
#include "gateway/writes/replayer.h"
#include "http/pool.h"
#include "service/deployment.h"

namespace freshet::http {

// The write-behind writes that the database refused, and keeps. Thread-safe. There are none unless
// an entry writes behind.
class Rejections {
 public:
  static constexpr size_t kPageWrites = 1000;

  struct Retried {
    size_t applied = 0;
    size_t kept = 0;
    std::optional<Error> refusal;  // The first.
  };

  explicit Rejections(const Deployment& deployment);
  ~Rejections();

  bool enabled() const { return enabled_; }
  // Up to kPageWrites, as of a few seconds ago: a scrape must not wait for the database.
  uint64_t count() const { return count_; }

  std::vector<gateway::Rejection> List(const std::string& after, size_t most);
  // The one with this id, or else all of them.
  Retried Retry(const std::optional<std::string>& id);

 private:
  void KeepCount();

  bool enabled_;
  Pool<gateway::Replayer> replayers_;
  std::atomic<uint64_t> count_ = 0;
  Waker stopping_;
  std::jthread counter_;
};

}  // namespace freshet::http
