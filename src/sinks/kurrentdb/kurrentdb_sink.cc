#include "sinks/kurrentdb/kurrentdb_sink.h"

#include <fmt/core.h>

#include <set>
#include <utility>

#include "config/kurrentdb.h"
#include "core/log.h"
#include "core/text.h"
#include "sinks/kurrentdb/appender.h"
#include "sinks/kurrentdb/checkpoint_stream.h"
#include "sinks/kurrentdb/names.h"
#include "sinks/kurrentdb/recorder.h"

namespace freshet::kurrentdb {
namespace {

// Past this, events go out ahead of their commit, as they would seem to have after a kill.
constexpr size_t kMostHeldBytes = size_t{16} << 20;
constexpr size_t kRememberedStreams = size_t{1} << 18;  // At 16 bytes each.

// KurrentDB has no transaction across streams, so a commit is the events and then the checkpoint.
// The Appender sees to it that what is sent again after a failure in between adds nothing.
class KurrentDbSink final : public Sink {
 public:
  KurrentDbSink(const Config& config, std::unique_ptr<Store> store)
      : store_(std::move(store)),
        checkpoints_(*store_, CheckpointStreamName(config)),
        recorder_(config, saved_.counts),
        appender_(*store_, [this] { checkpoints_.Probe(); }, kRememberedStreams) {}

  // The server looks at a user's rights first, and then refuses a revision that no stream reaches.
  std::vector<Error> Check(const Plan& plan) override {
    if (std::exchange(checked_, true)) return {};  // Later, the writes themselves tell.
    std::vector<std::string> streams{checkpoints_.name(), MetadataStreamName(checkpoints_.name())};
    for (const View& feed : plan.feeds) {
      streams.push_back(StreamPrefix(feed.schema->name).append(kTruncations));
    }
    const NewEvent nothing{UuidFor(RandomToken()), "FreshetCheck", "{}"};
    std::vector<AppendRequest> requests;
    requests.reserve(streams.size());
    for (const std::string& stream : streams) {
      requests.push_back({stream, uint64_t{1} << 62, {&nothing, 1}});
    }
    const std::vector<AppendResult> results = store_->Append(requests);
    std::vector<Error> problems;
    for (size_t i = 0; i < streams.size(); ++i) {
      if (results[i].outcome == AppendResult::Outcome::kDenied) {
        problems.push_back(WriteDenied(streams[i]));
      }
    }
    return problems;
  }

  std::optional<Checkpoint> Load() override {
    const std::optional<Saved> stored = checkpoints_.Load();
    recorder_.ForgetFeeds();
    saved_ = stored.value_or(Saved());
    return stored ? std::optional(stored->checkpoint) : std::nullopt;
  }

  void SetProgress(ProgressOf kind, const std::string& name, const Progress* progress) override {
    saved_.checkpoint.SetProgress(kind, name, progress);
  }

  void Commit(const CommitPoint& point) override {
    Send();
    // With no position the log starts afresh, and what streams hold says nothing of what follows.
    if (point.position.empty() || saved_.counts.generation == 0) {
      saved_.counts.generation = Hash(RandomToken());
    }
    point.Update(saved_.checkpoint);
    checkpoints_.Write(saved_);
  }

  void Drain() override {}

  void Probe() override { checkpoints_.Probe(); }

  // The events are the user's, and cannot be made again, so they stay.
  std::vector<std::string> Installed(bool remove) override {
    if (!store_->ReadLast(checkpoints_.name())) return {};
    if (remove) store_->Delete(checkpoints_.name());
    return {fmt::format("the stream {} (the tables' events stay)", checkpoints_.name())};
  }

  void Append(const View& feed, const Event& event) override {
    recorder_.Add(feed, event);
    if (recorder_.held_bytes() > kMostHeldBytes) Send();
  }

  void NoteGap(const View& feed, const Gap& gap) override {
    recorder_.AddGap(feed.schema->name, gap);
  }

  std::vector<OwnGap> TakeOwnGaps() override { return std::exchange(own_gaps_, {}); }

 private:
  // A tombstone is someone's decision that a row is to have no events. It must not stop the others.
  void Send() {
    std::vector<std::pair<std::string, Gap>> gaps;
    for (const Record* refused : appender_.Write(recorder_.records())) {
      gaps.emplace_back(refused->table,
                        Gap{fmt::format("the stream {} has a tombstone", refused->stream)});
    }
    recorder_.Clear();
    for (const auto& [table, gap] : gaps) {
      recorder_.AddGap(table, gap);
      own_gaps_.push_back({table, "a stream has a tombstone"});
      if (!warned_.insert(table).second) continue;
      log::Warning("table {}: a stream has a tombstone, so its events are left out; see {}", table,
                   recorder_.records().back().stream);
    }
    if (const auto refused = appender_.Write(recorder_.records()); !refused.empty()) {
      throw Tombstoned(refused.front()->stream);
    }
    recorder_.Clear();
  }

  std::unique_ptr<Store> store_;
  CheckpointStream checkpoints_;
  Saved saved_;
  Recorder recorder_;
  Appender appender_;
  bool checked_ = false;
  std::set<std::string> warned_;
  std::vector<OwnGap> own_gaps_;
};

}  // namespace

std::unique_ptr<Sink> MakeSink(const Config& config, std::unique_ptr<Store> store) {
  return std::make_unique<KurrentDbSink>(config, std::move(store));
}

std::unique_ptr<Sink> OpenSink(const Config& config) {
  return MakeSink(config, Connect(config.kurrentdb->endpoint, CheckpointStreamName(config)));
}

}  // namespace freshet::kurrentdb
