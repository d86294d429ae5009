#include "sources/mysql/log_reader.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <optional>
#include <utility>

#include "sources/mysql/check.h"
#include "sources/mysql/dump_stream.h"
#include "sources/mysql/gate.h"
#include "sources/mysql/live_facts.h"
#include "sources/mysql/server_state.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

class BinlogReader final : public LogReader {
 public:
  BinlogReader(const Endpoint& endpoint, const TableList& tables, const BinlogPosition& position,
               std::shared_ptr<Commits> own)
      : control_(endpoint),
        server_(ReadServerIdentity(control_)),
        facts_(control_),
        tables_(tables, control_.flavor(),
                control_.QueryValue("SELECT @@lower_case_table_names") != "0", facts_),
        gate_(control_, server_, std::move(own)) {
    Open(endpoint, position.cursor());
    if (position.replay_from()) Replay(endpoint, *position.replay_from());
    if (position.cursor().trusts_catalog) facts_.TrustUntilNow();
    // The reader that came this far may have ended before its gate opened.
    gate_.Require(reached().place.offset);
  }

  void Read(Batch& batch, std::chrono::milliseconds timeout, const Waker& waker) override {
    constexpr std::chrono::milliseconds kMaxBusy{20};
    const Clock::time_point start = Clock::now();
    bool moved = delivering_ != nullptr;
    if (moved && !Deliver(batch)) return;
    for (;;) {
      while (stream_->Feed(*decoder_)) {
        moved = true;
        if (!Settle(decoder_->group(), batch)) return;
      }
      const auto spent = std::chrono::floor<std::chrono::milliseconds>(Clock::now() - start);
      if (spent > kMaxBusy && (moved || spent > timeout || waker.Wait({}))) return;
      if (stream_->Receive()) continue;
      if (moved) return;
      gate_.Watch(start);
      if (spent >= timeout || !stream_->Wait(timeout - spent, waker)) return;
      stream_->Receive();
    }
  }

  bool Visible() override { return gate_.IsOpen(reached().gtids); }

  PositionPtr position() override {
    if (position_) return position_;
    Cursor cursor = reached();
    cursor.trusts_catalog = cursor.place.offset < facts_.trusted_until();
    std::optional<Cursor> replay_from;
    if (replay_until_) replay_from = at_;
    if (!prepared_.empty()) replay_from = prepared_.front().before;
    position_ = std::make_shared<BinlogPosition>(std::move(cursor), std::move(replay_from));
    return position_;
  }

  void Confirm(const Position& /*position*/) override {}

 private:
  using Clock = std::chrono::steady_clock;

  struct Prepared {
    std::string name;
    Cursor before;
    Transaction transaction;
  };

  const Cursor& reached() const { return replay_until_ ? *replay_until_ : at_; }

  void Open(const Endpoint& endpoint, const Cursor& cursor) {
    auto stream = std::make_unique<DumpStream>(endpoint);
    if (stream->server() != server_) {
      throw Error(ErrorKind::kUnavailable,
                  "two connections to the source reached different servers",
                  "point the source URL at one server, not at a load balancer");
    }
    const LogOffset end = ReadEndOfLog(control_).offset;
    const bool by_place =
        cursor.server == server_ && !cursor.by_gtid && cursor.place.offset.byte <= UINT32_MAX;
    if (by_place) {
      stream->StartAt(cursor.place);
    } else {
      if (cursor.gtids.empty() || !ReadGtids(control_).Contains(cursor.gtids)) {
        ThrowLogLost("this server lacks transactions that were read before");
      }
      skipping_until_ = end;
      stream->StartAfter(cursor.gtids);
    }
    auto decoder = std::make_unique<LogDecoder>(
        control_.flavor(), tables_, facts_, by_place ? std::optional(cursor.place) : std::nullopt);
    decoder->ExpectRotationFrom(end.file_number);
    stream->AwaitGroup(*decoder);
    at_ = {server_, decoder->place(), cursor.gtids, !by_place};
    stream_ = std::move(stream);
    decoder_ = std::move(decoder);
  }

  // Goes back for the rows of XA transactions that were prepared and are still undecided.
  void Replay(const Endpoint& endpoint, const Cursor& from) {
    Cursor until = at_;
    try {
      Open(endpoint, from);
      replay_until_ = std::move(until);
    } catch (const Error& error) {
      // Without them, their commits rebuild the tables.
      if (error.kind() != ErrorKind::kLogLost) throw;
    }
  }

  // Whether this reader, or one before it, has delivered the group that the decoder holds.
  bool IsRepeat(const Gtid& gtid) const {
    if (!gtid.server_id && at_.gtids.Contains(gtid)) return true;  // See AwaitVisibleEnd().
    if (!replay_until_) return false;
    return replay_until_->by_gtid ? replay_until_->gtids.Contains(gtid)
                                  : decoder_->place().offset <= replay_until_->place.offset;
  }

  // This and Deliver() return whether the batch can take more.
  bool Settle(Group& group, Batch& batch) {
    if (group.lacks_metadata) CheckSettings();
    if (group.has_ddl) facts_.ForgetCode();
    if (group.ending == Group::Ending::kXaPrepare) {
      Hold(group);
    } else if (!IsRepeat(group.gtid)) {
      delivering_ = &Outcome(group);
      if (tables_.has_events()) delivering_->Attribute(group.commit, group.gtid, decoder_->place());
      if (group.ending == Group::Ending::kXaCommit) gate_.RequireXa(group.xa_name);
      catalog_changed_ = ChangesCatalog(group);
      if (group.gtid.number != 0 || !delivering_->empty()) gate_.Require(decoder_->place().offset);
      return Deliver(batch);
    }
    MovePast(group.gtid);
    Release(group);
    position_.reset();
    return true;
  }

  // The caller reads the catalog whenever it is told to, and then sees all the DDL that is visible.
  // So a backlog of a thousand migrations costs one reading.
  bool ChangesCatalog(const Group& group) {
    const bool is_news =
        group.has_ddl && !announced_.Includes(group.gtid, decoder_->place().offset);
    if (is_news) announced_ = gate_.Refresh();
    return tables_.TakeShapeChange() || is_news;
  }

  void Hold(Group& group) {
    const auto earlier = FindPrepared(group.xa_name);
    if (earlier != prepared_.end()) prepared_.erase(earlier);
    group.transaction.Shelve();
    prepared_.push_back(
        {group.xa_name, at_, std::exchange(group.transaction, Transaction(tables_))});
  }

  std::list<Prepared>::iterator FindPrepared(const std::string& name) {
    return std::ranges::find(prepared_, name, &Prepared::name);
  }

  // The changes that take effect with `group`.
  Transaction& Outcome(Group& group) {
    Transaction* outcome = &group.transaction;
    if (group.ending == Group::Ending::kCommit) {
      if (group.removes_code && at_.place.offset < facts_.trusted_until()) {
        tables_.AddAll(outcome->resets());
      }
    } else if (const auto found = FindPrepared(group.xa_name); found != prepared_.end()) {
      outcome = &found->transaction;
      if (group.ending == Group::Ending::kXaRollback) outcome->RollBack();
    } else if (group.ending == Group::Ending::kXaCommit) {
      tables_.AddAll(outcome->resets());  // It was prepared before the log that was read.
    }
    return *outcome;
  }

  bool Deliver(Batch& batch) {
    const bool finished = delivering_->Deliver(row_decoder_, batch);
    if (!cut_) {
      // The gate needs the transaction's GTID now, but position() must stay before it.
      if (!finished) position();
      MovePast(decoder_->group().gtid);
    }
    cut_ = !finished;
    if (cut_) return false;
    Release(decoder_->group());
    delivering_ = nullptr;
    position_.reset();
    batch.catalog_changed |= catalog_changed_;
    return !catalog_changed_ && !batch.full();
  }

  void MovePast(const Gtid& gtid) {
    at_.place = decoder_->place();
    at_.gtids.Add(gtid);
    at_.by_gtid = at_.by_gtid && at_.place.offset < skipping_until_;
    if (!replay_until_) return;
    Cursor& until = *replay_until_;
    if (until.by_gtid && !until.gtids.Contains(gtid)) until.gtids.Add(gtid);
    if (until.by_gtid ? at_.gtids.Contains(until.gtids) : at_.place.offset >= until.place.offset) {
      replay_until_.reset();
    }
  }

  void Release(const Group& group) {
    if (group.ending != Group::Ending::kXaCommit && group.ending != Group::Ending::kXaRollback) {
      return;
    }
    if (const auto found = FindPrepared(group.xa_name); found != prepared_.end()) {
      prepared_.erase(found);
    }
  }

  // Rebuilding cures what the log lacked in the past. It would never end while that goes on.
  void CheckSettings() {
    if (Clock::now() < next_settings_check_) return;
    RequireLogMetadata(control_);
    next_settings_check_ = Clock::now() + std::chrono::milliseconds(100);
  }

  Connection control_;
  std::string server_;
  LiveFacts facts_;
  FollowedTables tables_;
  Gate gate_;
  std::unique_ptr<DumpStream> stream_;
  std::unique_ptr<LogDecoder> decoder_;
  RowDecoder row_decoder_;

  Cursor at_;                           // After the last group that the decoder gave.
  std::optional<Cursor> replay_until_;  // While `at_` is behind what was delivered earlier.
  LogOffset skipping_until_;            // Where `at_.by_gtid` ends.
  PositionPtr position_;                // Made on demand.
  std::list<Prepared> prepared_;        // Oldest first.

  Transaction* delivering_ = nullptr;
  bool cut_ = false;
  bool catalog_changed_ = false;
  Horizon announced_;
  Clock::time_point next_settings_check_;
};

}  // namespace

std::unique_ptr<LogReader> OpenBinlog(const Endpoint& endpoint, const TableList& tables,
                                      const BinlogPosition& position,
                                      std::shared_ptr<Commits> own) {
  return std::make_unique<BinlogReader>(endpoint, tables, position, std::move(own));
}

}  // namespace freshet::mysql
