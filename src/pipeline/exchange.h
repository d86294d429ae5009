#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/time.h"
#include "core/waker.h"
#include "pipeline/mirror.h"
#include "pipeline/relapse.h"
#include "pipeline/status.h"

namespace freshet {

struct BackfillRequest {
  std::string table;
  // Inclusive bounds on the leading columns of its key. With either, rows are only copied.
  Key lowest;
  Key highest;
  uint64_t rows_per_second = 0;  // Zero for the config's.
};

struct SyncRequest {
  SyncDepth depth = SyncDepth::kLog;
  std::function<void(bool)> done;
};

struct VerifyRequest {
  enum class Event : uint8_t { kProgress, kDone, kAbandoned };

  bool repair = false;
  std::function<void(Event, const VerifyReport&)> report;  // On the pipeline's thread.
};

// What other threads have asked of the pipeline.
struct Requests {
  std::vector<SyncRequest> syncs;
  std::vector<Fill> fills;
  std::vector<std::string> reloads;
  std::vector<BackfillRequest> backfills;
  std::vector<VerifyRequest> verifies;
  size_t fill_bytes = 0;
};

// All that passes between the pipeline's thread and the others. Thread-safe.
class Exchange final : public Mirror {
 public:
  Exchange(SinkKind sink, std::shared_ptr<const Plan> plan) : sink_(sink) {
    Close(std::move(plan));
  }

  std::shared_ptr<const Freshness> freshness() const override;
  uint64_t generation() const override { return generation_.load(std::memory_order_acquire); }
  const KeyVersions& versions() const override { return versions_; }
  uint64_t ticket() const override { return committed_; }
  bool leading() const override { return leading_; }
  void Sync(SyncDepth depth, std::function<void(bool)> done) override;
  void Offer(Fill fill) override;
  void Reload(std::vector<std::string> keys) override;

  // These two return false if no pipeline is running.
  bool Backfill(BackfillRequest request);
  bool Verify(VerifyRequest request);

  // Says `stalled` if the pipeline's thread has not been heard from, whatever it said last.
  PipelineStatus status() const;

  void SetBypassed(bool bypassed);
  bool bypassed() const { return bypassed_; }

  // A paused pipeline reads and writes nothing, and goes on leading. It lasts as long as the
  // process.
  void SetPaused(bool paused);
  bool paused() const { return paused_; }

  void Stop();
  bool stopping() const { return stopping_; }
  const Waker& waker() const { return waker_; }

  // The rest is for the pipeline's thread.

  // Requests are taken from Open() on. Close() fails those that are waiting, and makes no view
  // ready.
  void Open();
  void Close(std::shared_ptr<const Plan> plan);
  Requests Take();

  void Publish(Freshness freshness);
  void PublishNotReady(std::shared_ptr<const Plan> plan,
                       uint64_t ready_from = Freshness::kNotReady);
  void Report(PipelineStatus status);
  void ReportState(std::string state, std::optional<Error> error);
  // `lasted` is as for Relapse.
  void ReportStall(const Error& error, Clock::duration lasted);
  // It is at work on something long, and not stalled.
  void ReportAlive();
  void CountRebuild(const std::string& table);
  void CountGap(std::string description);
  void NoteVerify(LastVerify verify);
  void CountChanges(uint64_t changes) { changes_ += changes; }
  void SetLeading(bool leading) { leading_ = leading; }
  // What the thread is about to wait for: the message, should it never come back.
  void SetWaitingForGate(bool waiting) { gated_ = waiting; }

  KeyVersions& mutable_versions() { return versions_; }
  std::atomic<uint64_t>& committed() { return committed_; }

 private:
  template <typename Add>
  bool Ask(Add add);
  void PublishLocked(Freshness freshness);

  SinkKind sink_;
  mutable std::mutex mutex_;
  bool open_ = false;
  Requests requests_;
  std::shared_ptr<const Freshness> freshness_;
  PipelineStatus status_;
  Clock::time_point reported_at_;
  Relapse relapse_;
  std::map<std::string, uint64_t> rebuilds_;
  uint64_t gaps_ = 0;
  std::string last_gap_;
  std::optional<LastVerify> last_verify_;

  Waker waker_;
  KeyVersions versions_;
  std::atomic<bool> asked_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> leading_ = false;
  std::atomic<bool> paused_ = false;
  std::atomic<bool> gated_ = false;
  std::atomic<bool> bypassed_ = false;
  std::atomic<uint64_t> generation_ = 0;
  std::atomic<uint64_t> committed_ = 0;
  std::atomic<uint64_t> changes_ = 0;
};

}  // namespace freshet
