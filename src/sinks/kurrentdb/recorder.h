#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "core/arena.h"
#include "core/event.h"
#include "debezium/encoder.h"
#include "sinks/kurrentdb/checkpoint_stream.h"
#include "sinks/kurrentdb/record.h"
#include "views/view.h"

namespace freshet::kurrentdb {

// Turns a pipeline's events into records, and holds them until Clear(). It advances `counts`, which
// like `config` must outlive it. So must each feed.
class Recorder {
 public:
  Recorder(const Config& config, Counts& counts);

  void Add(const View& feed, const Event& event);
  void AddGap(std::string_view table, const Gap& gap);

  std::span<const Record> records() const { return records_; }
  size_t held_bytes() const { return arena_.used_bytes(); }
  void Clear();
  // The feeds seen so far may now be destroyed.
  void ForgetFeeds() { feeds_.clear(); }

 private:
  struct Feed {
    Feed(const Config& config, const View& feed, Counts::Table& table_counts);

    const View& view;
    Counts::Table& counts;
    debezium::Encoder encoder;
    std::string stream_prefix;
  };

  Feed& FeedOf(const View& view);
  void AddToStream(Feed& feed, const Event& event);
  uint64_t StateOf(const Feed& feed, const Event& event);
  std::string_view Metadata(const Origin* origin, const Mark& mark);

  const Config& config_;
  Counts& counts_;
  std::vector<std::unique_ptr<Feed>> feeds_;  // By View::id.
  std::string token_;  // With `reads_`, it makes the ids of rows read and gaps.
  uint64_t reads_ = 0;
  Arena arena_;
  std::vector<Record> records_;
  std::string text_;
};

}  // namespace freshet::kurrentdb
