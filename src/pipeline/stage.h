#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "pipeline/exchange.h"
#include "pipeline/window.h"
#include "sinks/sink.h"

namespace freshet {

// What windows and sweeps call a set's member, or with no member a key.
std::string ItemName(const View& view, std::string_view key, std::string_view member);
std::string ItemName(const View& view, Row row);

// The writes that the next commit will make. Numbers the commits, and tells key versions and
// windows of each key before the sink has it.
class Stage {
 public:
  // Sequences go on from the exchange's last.
  Stage(Sink& sink, Windows& windows, Exchange& exchange, Stamp stamp)
      : sink_(sink), windows_(windows), exchange_(exchange), stamp_(stamp) {
    stamp_.sequence = durable_ = exchange.committed();
  }

  // Stores `row`, which `view` must hold. An `on_demand` key is only kept up, never made.
  void Put(const View& view, Row row);
  // The same for a row with holes, whose key Sink::CanPatch().
  void Patch(const View& view, Row row);
  // Removes the key, or the member, that the identity of `row` names.
  void Remove(const View& view, Row row);
  void Remove(std::string_view key);
  void RemoveMember(const View& set, std::string_view key, std::string_view member);
  void Invalidate(const View& rule, std::string_view key);
  // The key's row has changed, and will be written later.
  void Touch(std::string_view key);
  // Stores a row that has not changed, so that its key keeps its version.
  void Fill(const View& view, std::string_view key, Row row);

  // Passes the event on, unless the feed's filters rule out each of its rows.
  void Append(const View& feed, const Event& event);
  // Tells the sink, the status and the log.
  void NoteGap(const View& feed, const Gap& gap);

  // The sink, for a write of progress or links.
  Sink& Write() {
    ++writes_;
    return sink_;
  }

  size_t writes() const { return writes_; }
  uint64_t version(std::string_view key) const { return exchange_.versions().Get(key); }

  uint64_t committed() const { return stamp_.sequence; }
  uint64_t next() const { return stamp_.sequence + 1; }
  // The commit that holds, or will hold, all that has been staged.
  uint64_t needed() const { return writes_ == 0 ? committed() : next(); }
  uint64_t durable() const { return durable_; }
  Stamp StampOf(uint64_t sequence) const { return {stamp_.leader, stamp_.epoch, sequence}; }

  // Gives `point` its stamp.
  void Commit(CommitPoint& point);
  void Drain();

 private:
  Sink& sink_;
  Windows& windows_;
  Exchange& exchange_;
  Stamp stamp_;
  uint64_t durable_ = 0;
  size_t writes_ = 0;
  std::string key_;
  std::set<std::string> logged_gaps_;
};

}  // namespace freshet
