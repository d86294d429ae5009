#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace freshet {

// What the writers of one Source learn in the round trip of each COMMIT. That spares the pipeline
// its two queries for such a commit: the barrier's and the gate's. For any thread.
//
// An `End` is an ordered place in the log, and a `Horizon` tells what was visible to SELECT. Both
// count only on the `server` that gave them, and only for a caller that had connected to it before
// the COMMIT was sent, since a failover or a restore can shorten the log.
template <typename End, typename Horizon>
class OwnCommits {
 public:
  using Time = std::chrono::steady_clock::time_point;

  struct Receipt {
    std::optional<End> end;  // At or after the commit.
    Horizon visible;         // After it.
  };

  // Runs `commit`, which returns an optional Receipt, or throws.
  template <typename Commit>
  void Record(const std::string& server, const Commit& commit) {
    const Time sent = std::chrono::steady_clock::now();
    {
      const std::scoped_lock lock(mutex_);
      ++under_way_;
    }
    try {
      Note(server, sent, commit());
    } catch (...) {
      Note(server, sent, std::nullopt);
      throw;
    }
  }

  // A place after all that have been recorded. Calls `end_of_log` if one of them gave none.
  template <typename EndOfLog>
  End EndOfAll(const std::string& server, Time connected, const EndOfLog& end_of_log) {
    std::unique_lock lock(mutex_);
    if (server != server_ || connected != connected_) {
      server_ = server;
      connected_ = connected;
      end_.reset();
    }
    if (!std::exchange(in_doubt_, false) && end_) return *end_;
    lock.unlock();
    const End end = end_of_log();
    lock.lock();
    end_ = std::max(end_.value_or(end), end);
    return end;
  }

  // Whether `suffices` holds of the last horizon. The log tells of a commit a moment before its
  // reply does, so one that is under way is given that long.
  template <typename Suffices>
  bool Show(const std::string& server, Time connected, const Suffices& suffices) {
    constexpr std::chrono::milliseconds kPatience{2};
    std::unique_lock lock(mutex_);
    const auto shown = [&] {
      return last_ && last_->server == server && last_->sent > connected &&
             suffices(last_->visible);
    };
    if (shown()) return true;
    const uint64_t ended = ended_;
    return under_way_ > 0 && wake_.wait_for(lock, kPatience, [&] { return ended_ != ended; }) &&
           shown();
  }

 private:
  struct Sight {
    std::string server;
    Time sent;
    Horizon visible;
  };

  void Note(const std::string& server, Time sent, std::optional<Receipt> receipt) {
    {
      const std::scoped_lock lock(mutex_);
      --under_way_;
      ++ended_;
      // An end that has gone back may be in a log that was reset.
      if (receipt && receipt->end && receipt->end >= end_ && server == server_ &&
          sent > connected_) {
        end_ = receipt->end;
      } else {
        in_doubt_ = true;
      }
      if (receipt) last_ = Sight{server, sent, std::move(receipt->visible)};
    }
    wake_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  size_t under_way_ = 0;
  uint64_t ended_ = 0;
  std::optional<Sight> last_;

  // As the caller of EndOfAll() gave them.
  std::string server_;
  Time connected_;
  std::optional<End> end_;
  bool in_doubt_ = false;
};

}  // namespace freshet
