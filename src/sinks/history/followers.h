#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "core/time.h"
#include "sinks/history/reader.h"

namespace freshet::history {

// Sends a history as server-sent events to any number of followers, each on a thread of its own.
//
// They read the file and never the pipeline, so catching up and being live are the same thing. They
// share one connection, which holds nothing while a follower writes, and the pages that it has just
// read. Together they get a share of one processor: followers fall behind before a pipeline does.
class Followers {
 public:
  // Sends whole events; given none, it only answers. False ends the following.
  using Send = std::function<bool(std::string_view)>;

  explicit Followers(Reader reader) : reader_(std::move(reader)) {}

  // Sends the events after that place. Throws kRejected as Extent::Check() does.
  void Follow(const Selection& selection, Place place, const Send& send);

 private:
  struct Page {
    std::string text;
    Place through;
  };

  // Null at the end of the history.
  std::shared_ptr<const Page> NextPage(const Selection& selection, const Place& place);
  void Refresh();
  // Returns when the caller may work again.
  Clock::time_point Charge(std::chrono::nanoseconds work);

  std::mutex mutex_;
  Reader reader_;
  Extent extent_;
  Clock::time_point refreshed_;
  std::map<std::pair<int64_t, Selection>, std::shared_ptr<const Page>> pages_;
  size_t page_bytes_ = 0;
  Clock::time_point period_start_;  // `pages_` is no older, so that what is forgotten leaves it.
  int64_t period_first_id_ = 0;
  bool busy_ = false;
  Clock::time_point paid_until_;
};

}  // namespace freshet::history
