#include "pipeline/session.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "core/log.h"
#include "core/text.h"

namespace freshet {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr milliseconds kLongestTick{500};
constexpr milliseconds kReportInterval{100};
constexpr milliseconds kSinkCheckInterval{2000};
constexpr milliseconds kSinkTrustedFor{10};
constexpr milliseconds kLockedTablePause{3000};
constexpr milliseconds kLongestHold{250};
constexpr microseconds kPaceInterval{667};
constexpr milliseconds kPaceBurst{50};
constexpr milliseconds kPacePause{1};
constexpr size_t kMostHeldWrites = 100'000;
constexpr int kImmediateGateTries = 3;
constexpr microseconds kLongestGatePause{10'000};

// Thrown to leave a wait that only the database can end.
struct Stopped : std::exception {};

}  // namespace

Session::Session(const Config& config, Exchange& exchange, Footing footing,
                 Clock::time_point& next_verify)
    : config_(config),
      exchange_(exchange),
      footing_(std::move(footing)),
      plan_(*footing_.plan),
      reader_(*footing_.reader),
      stage_(*footing_.sink, windows_, exchange, footing_.stamp),
      context_{plan_, *footing_.database, *footing_.sink, windows_, stage_},
      ledger_(plan_, stage_, footing_.stored, footing_.survey.occupied, footing_.taking_over),
      stale_(ledger_),
      cascades_(context_, ledger_, stale_),
      documents_(context_, ledger_,
                 [this] {
                   if (exchange_.stopping()) throw Stopped();
                   Commit();
                   exchange_.ReportAlive();
                 }),
      applier_(context_, ledger_, stale_, cascades_, documents_, footing_.stored.partial),
      builder_(context_, ledger_, stale_, cascades_, documents_, config.backfill.rows_per_second,
               [this](uint32_t table) {
                 log::Info("table {}: backfilling", plan_.tables[table]->name);
                 exchange_.CountRebuild(plan_.tables[table]->name);
               }),
      rereader_(context_, stale_, cascades_),
      filler_(context_, ledger_),
      verifies_(context_, ledger_, stale_, documents_, exchange, [this] { CheckCatalog(); }),
      barriers_(exchange, footing_.plan, stage_, ledger_, stale_, documents_, *footing_.sink,
                [this] { return builder_.owes_more() || filler_.recovering(); }),
      workers_{{{&verifies_}, {&rereader_}, {&builder_}, {&filler_}}},
      position_(reader_.position()),
      point_{.partial = applier_.partial(), .ahead = footing_.stored.ahead},
      next_verify_(next_verify) {}

void Session::Run() {
  Settle();
  CheckSink();
  Report();
  exchange_.Open();
  try {
    if (point_.ahead > 0) Replay();
    for (bool busy = true; !exchange_.stopping() && !exchange_.paused() && exchange_.leading();) {
      TakeRequests();
      busy |= OpenBarrier();
      busy |= BeginReads();
      busy = ReadLog(!busy);
      busy |= FinishReads();
      // The next turn's reading and decoding overlap the sink's work on this commit.
      if ((stage_.writes() > 0 || barriers_.wants_commit()) && !Holding()) {
        Commit();
        busy = true;
      } else if (!gathering_) {
        stage_.Drain();
      }
      if (Building() != reported_building_) Report();  // Before `wait` is answered.
      barriers_.Advance(*position_);
      busy |= barriers_.wants_commit();
      Tick();
      Pace();
    }
  } catch (const Stopped&) {
    return;  // What was staged is read again by the next run.
  }
  if (!exchange_.leading()) return;
  if (stage_.writes() > 0) Commit();
  stage_.Drain();
  reader_.Confirm(*committed_position_);
}

// Brings the checkpoint's list of what Freshet owns into line with the plan.
void Session::Settle() {
  const Progress owned{.ready = true};
  std::vector<std::string> query_keys;
  for (const QueryEntry& query : config_.queries) {
    query_keys.push_back(query.key.text);
    stage_.Write().SetProgress(ProgressOf::kView, TemplateLiteral(query.key.text), &owned);
  }
  for (const View& feed : plan_.feeds) {
    if (feed.owns_keys())
      stage_.Write().SetProgress(ProgressOf::kView, feed.pattern.text(), &owned);
  }
  builder_.RemoveMisfits();
  const Progress retired{.sweep = true};
  for (const std::string& pattern : footing_.survey.retired) {
    stage_.Write().SetProgress(ProgressOf::kView, pattern, &retired);
  }
  builder_.Retire(footing_.survey.retired, query_keys);
  if (footing_.stored.rules.empty()) stage_.Write().VoidAllLeases();  // So that the field exists.
  Commit();
}

// The sink may hold some of the first changes already. Written one by one they would take keys
// back, so they are netted into one commit.
void Session::Replay() {
  const PositionPtr end = context_.database.EndOfLog();
  while (batch_.changes.size() < applier_.to_skip() + point_.ahead &&
         !reader_.position()->Covers(*end)) {
    if (exchange_.stopping()) throw Stopped();
    reader_.Read(batch_, kReportInterval, exchange_.waker());
    if (batch_.changes.size() > applier_.to_skip()) continue;
    // The stored parts of an oversized transaction come first, and may be of any size.
    ApplyBatch(false);
    batch_.Clear();
    point_.changes = 0;
  }
  ApplyBatch(true);
  point_.ahead = 0;
  Commit();
}

void Session::TakeRequests() {
  if (const bool bypassed = exchange_.bypassed(); bypassed != footing_.stored.bypassed) {
    stage_.Write().SetBypassed(bypassed);
    footing_.stored.bypassed = bypassed;
  }
  Requests requests = exchange_.Take();
  barriers_.Ask(std::move(requests.syncs));
  for (VerifyRequest& verify : requests.verifies) verifies_.Add(std::move(verify));
  for (Fill& fill : requests.fills) filler_.Offer(std::move(fill));
  for (std::string& key : requests.reloads) filler_.Reload(std::move(key));
  for (const BackfillRequest& request : requests.backfills) Backfill(request);
}

void Session::Backfill(const BackfillRequest& request) {
  for (uint32_t table = 0; table < plan_.tables.size(); ++table) {
    if (plan_.tables[table]->name != request.table) continue;
    if (request.lowest.empty() && request.highest.empty()) {
      ledger_.Backfill(table, request.rows_per_second);
    } else {
      builder_.CopyRange(table, request);
    }
  }
}

bool Session::OpenBarrier() {
  if (!barriers_.asked() && !barrier_due_) return false;
  const Clock::time_point as_of = Clock::now();
  const bool with_catalog = barrier_due_ || barriers_.deepest_asked() > SyncDepth::kLog;
  const bool whole =
      with_catalog || barriers_.deepest_asked() == SyncDepth::kLog || !barriers_.caught_up_once();
  PositionPtr barrier = whole ? context_.database.EndOfLog() : context_.database.EndOfOwnWrites();
  if (with_catalog && context_.database.CatalogChanged()) CheckCatalog();
  barrier_due_ = false;
  if (whole && as_of - sink_seen_at_ > kSinkTrustedFor && stage_.writes() == 0) {
    context_.sink.Probe();
    sink_seen_at_ = as_of;
  }
  // While one barrier is open, the lag is its age, and another would tell nothing new.
  if (barriers_.asked() || barriers_.idle()) barriers_.Open(as_of, std::move(barrier), whole);
  barriers_.Advance(*position_);
  return true;
}

bool Session::BeginReads() {
  bool began = false;
  for (Worker& worker : workers_) {
    // The log may hold rows from before DDL that it does not show. They must not displace a copy.
    if (worker.job == &builder_ && !barriers_.caught_up_once()) continue;
    if (worker.not_before != Clock::time_point() && Clock::now() < worker.not_before) continue;
    worker.not_before = {};
    try {
      began |= worker.job->Begin();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBusy && error.kind() != ErrorKind::kSchemaChanged) throw;
      if (error.kind() == ErrorKind::kSchemaChanged) CheckCatalog();
      log::Warning("a read will be tried again: {}", error.cause());
      worker.not_before = Clock::now() + kLockedTablePause;
    }
  }
  return began;
}

bool Session::ReadLog(bool wait) {
  const auto until_tick = std::chrono::ceil<milliseconds>(next_tick_ - Clock::now());
  batch_.Clear();
  reader_.Read(batch_, wait ? std::clamp(until_tick, {}, kReportInterval) : milliseconds(),
               exchange_.waker());
  return ApplyBatch(false);
}

bool Session::ApplyBatch(bool replayed) {
  AwaitVisible();
  const size_t changes = batch_.changes.size();
  backlog_ = batch_.full();
  if (changes > 0) {
    exchange_.CountChanges(changes);
    applier_.Apply(batch_, replayed);
    point_.partial = applier_.partial();
    point_.changes += changes;
  }
  position_ = reader_.position();
  if (batch_.catalog_changed) CheckCatalog();
  ledger_.Save();
  return changes > 0;
}

// The gate. A transaction is nearly always visible by the time it has been decoded.
void Session::AwaitVisible() {
  microseconds pause{50};
  for (int tries = 1; !reader_.Visible(); ++tries) {
    if (tries < kImmediateGateTries) continue;
    if (exchange_.stopping()) throw Stopped();
    exchange_.SetWaitingForGate(true);
    std::this_thread::sleep_for(pause);
    pause = std::min(pause * 3 / 2, kLongestGatePause);
  }
  exchange_.SetWaitingForGate(false);
}

bool Session::FinishReads() {
  bool finished = false;
  for (const Worker& worker : workers_) {
    // A verification compares with the sink, so it needs the stream's writes to be there.
    if (worker.job == &verifies_ && !verifies_.empty() && stage_.writes() > 0 && !Holding()) {
      Commit();
    }
    finished |= worker.job->Finish(position_.get());
  }
  ledger_.Save();
  return finished;
}

// A commit waits a little for the rows that it made stale, so that their transaction lands whole,
// and for more writes if the sink prefers that and they are there to be had.
bool Session::Holding() {
  gathering_ = stage_.writes() < context_.sink.preferred_writes() && verifies_.empty() &&
               (backlog_ || builder_.reading_rows() || barriers_.AheadOf(*position_));
  if (!gathering_ && (stale_.empty() || stale_.last_mark() == committed_mark_)) return false;
  if (!holding_since_) holding_since_ = Clock::now();
  return Clock::now() - *holding_since_ < kLongestHold &&
         (gathering_ || stage_.writes() < kMostHeldWrites);
}

void Session::Commit() {
  ledger_.Save();
  if (position_ != committed_position_) point_.position = position_->Serialize();
  stage_.Commit(point_);
  durable_position_ = std::exchange(committed_position_, position_);
  point_.changes = 0;
  cascades_.links().Committed();
  committed_mark_ = stale_.last_mark();
  holding_since_.reset();
  gathering_ = false;
}

void Session::CheckCatalog() {
  if (MakePlan(config_, context_.database.ReadCatalog()).signature == plan_.signature) return;
  Commit();
  stage_.Drain();
  throw SchemaChanged();
}

void Session::Tick() {
  const Clock::time_point now = Clock::now();
  if (now >= next_report_) Report();
  if (now < next_tick_) return;
  next_tick_ = now + std::min(kLongestTick, config_.max_staleness / 4);
  barrier_due_ = true;
  // Transactions on other tables move the position too, and the database keeps its log till then.
  if (stage_.writes() == 0 && position_->Serialize() != point_.position) Commit();
  // In a backlog, waiting for the sink now would leave it idle while the next commit is gathered.
  if (!backlog_ || !durable_position_ || now >= next_sink_check_) {
    stage_.Drain();
    durable_position_ = committed_position_;
  }
  reader_.Confirm(*durable_position_);
  if (now >= next_sink_check_) CheckSink();
  if (config_.verify_every.count() > 0 && now >= next_verify_ && !plan_.views.empty())
    ScheduleVerify();
}

// Each batch costs the database a query, and the sink a commit. So past 1,500 a second, and while
// nobody waits for one, transactions are left to gather for a moment.
void Session::Pace() {
  if (batch_.changes.empty() || backlog_) return;
  const Clock::time_point now = Clock::now();
  paced_until_ = std::clamp(paced_until_, now - kPaceBurst, now) + kPaceInterval;
  if (paced_until_ <= now || !barriers_.idle() || !verifies_.empty() || Building()) return;
  exchange_.waker().Wait(kPacePause);
}

void Session::CheckSink() {
  next_sink_check_ = Clock::now() + kSinkCheckInterval;
  filler_.LookAtEvictionNotes();
  retained_log_bytes_ = context_.database.RetainedLogBytes();
  const std::vector<Error> problems = context_.sink.Check(plan_);
  if (problems.empty()) return;
  if (config_.sink != SinkKind::kRedis) throw Combine(problems);
  // Keys may have been evicted since the last check.
  for (uint32_t table = 0; table < plan_.tables.size(); ++table) ledger_.RebuildKeys(table);
  Commit();
  stage_.Drain();
  throw Combine(problems);
}

void Session::ScheduleVerify() {
  next_verify_ = Clock::now() + config_.verify_every;
  if (!verifies_.empty()) return;
  const bool repair = config_.verify_repair;
  verifies_.Add({repair, [repair](VerifyRequest::Event event, const VerifyReport& report) {
                   if (event != VerifyRequest::Event::kDone) return;
                   if (report.drift() == 0) {
                     log::Info("verify: {} rows, no drift", report.rows);
                     return;
                   }
                   log::Warning("verify: {} missing, {} extra and {} different keys; {}",
                                report.missing, report.extra, report.different,
                                repair ? "repaired" : "run `freshet verify --repair`");
                 }});
}

bool Session::Building() const {
  return builder_.owes_more() || !ledger_.Finished(ledger_.last_order());
}

void Session::Report() {
  next_report_ = Clock::now() + kReportInterval;
  reported_building_ = Building();
  PipelineStatus status{.state = reported_building_ ? "backfilling" : "streaming",
                        .position = position_->Describe(),
                        .retained_log_bytes = retained_log_bytes_,
                        .rejected = context_.sink.rejected()};
  if (const auto lag = barriers_.lag()) status.lag_ms = lag->count();
  for (uint32_t table = 0; table < plan_.tables.size(); ++table) {
    status.tables.push_back(ledger_.StatusOf(table));
  }
  for (const auto& [table, error] : plan_.missing) status.tables.push_back({table, "missing"});
  exchange_.Report(std::move(status));
}

}  // namespace freshet
