#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <string>

#include "config/config.h"
#include "pipeline/applier.h"
#include "pipeline/barriers.h"
#include "pipeline/builder.h"
#include "pipeline/cascades.h"
#include "pipeline/exchange.h"
#include "pipeline/filler.h"
#include "pipeline/rereader.h"
#include "pipeline/survey.h"
#include "pipeline/verify_queue.h"

namespace freshet {

// What a session starts from. The sink has been claimed with `stamp`.
struct Footing {
  std::unique_ptr<Sink> sink;
  std::unique_ptr<Database> database;
  std::unique_ptr<LogReader> reader;
  std::shared_ptr<const Plan> plan;
  Checkpoint stored;  // With no position if the log has just been started.
  Survey survey;
  Stamp stamp;
  bool taking_over = false;  // The log starts at Config::start_at.
};

// A pipeline from one set of connections and one plan, until either fails it. All that outlasts a
// session is in the checkpoint, so every kind of failure is met the same way: start another.
class Session {
 public:
  // `next_verify` outlives it, so that the schedule does.
  Session(const Config& config, Exchange& exchange, Footing footing,
          Clock::time_point& next_verify);

  ~Session() { exchange_.Reload(filler_.Unfinished()); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Returns when asked to stop or pause, or deposed. Throws kSchemaChanged when the plan is
  // outdated.
  void Run();

  // Whether keys of retired entries may still be in the sink.
  bool retiring() const { return builder_.retiring(); }

 private:
  struct Worker {
    Job* job;
    Clock::time_point not_before;
  };

  void Settle();
  void Replay();
  void TakeRequests();
  void Backfill(const BackfillRequest& request);
  bool OpenBarrier();
  bool BeginReads();
  bool ReadLog(bool wait);
  bool ApplyBatch(bool replayed);
  void AwaitVisible();
  bool FinishReads();
  bool Holding();
  void Commit();
  void CheckCatalog();
  void Tick();
  void Pace();
  void CheckSink();
  void ScheduleVerify();
  bool Building() const;
  void Report();

  const Config& config_;
  Exchange& exchange_;
  Footing footing_;
  const Plan& plan_;
  LogReader& reader_;

  Windows windows_;
  Stage stage_;
  Context context_;
  Ledger ledger_;
  StaleRows stale_;
  Cascades cascades_;
  Documents documents_;
  Applier applier_;
  Builder builder_;
  Rereader rereader_;
  Filler filler_;
  VerifyQueue verifies_;
  Barriers barriers_;
  std::array<Worker, 4> workers_;

  Batch batch_;
  PositionPtr position_;
  PositionPtr committed_position_;
  PositionPtr durable_position_;
  CommitPoint point_;  // As of `position_`, but for its text, which is the last commit's.
  std::optional<uint64_t> retained_log_bytes_;
  std::optional<Clock::time_point> holding_since_;
  uint64_t committed_mark_ = 0;
  Clock::time_point sink_seen_at_;
  Clock::time_point paced_until_;
  Clock::time_point next_tick_;
  Clock::time_point next_report_;
  Clock::time_point next_sink_check_;
  Clock::time_point& next_verify_;
  bool backlog_ = false;    // The last batch was full.
  bool gathering_ = false;  // Writes are held for the sink's sake.
  bool barrier_due_ = true;
  bool reported_building_ = false;
};

}  // namespace freshet
