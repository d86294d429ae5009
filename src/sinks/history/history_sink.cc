#include "sinks/history/history_sink.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <future>

#include "config/history.h"
#include "core/time.h"
#include "sinks/history/row_json.h"
#include "sinks/history/text.h"
#include "sinks/history/writer.h"

namespace freshet::history {
namespace {

// Each commit syncs the disk and rewrites the recent part of the index, whatever its size.
constexpr size_t kPreferredWrites = 32'768;
constexpr size_t kPreferredBytes = size_t{32} << 20;

// Renders events on the pipeline's thread, while the commit before is stored on another.
class HistorySink final : public Sink {
 public:
  explicit HistorySink(const Config& config)
      : path_(PathOf(config)), part_{.name = config.part, .keep = config.history->keep} {}

  std::vector<Error> Check(const Plan& /*plan*/) override {
    std::filesystem::path path = path_;
    std::error_code ignored;
    while (!std::filesystem::exists(path, ignored) && path.has_relative_path()) {
      path = path.parent_path();
    }
    const bool fits = path == path_ || std::filesystem::is_directory(path, ignored);
    if (fits && access(path.c_str(), R_OK | W_OK) == 0) return {};
    return {Error(ErrorKind::kConfig, fmt::format("cannot write the history file {}", path_),
                  fmt::format("make {} a {} that this user can write to, or change `data_dir`",
                              path.string(), path == path_ ? "file" : "folder"))};
  }

  std::optional<Checkpoint> Load() override {
    Drain();
    const std::unique_ptr<Connection> db = OpenExisting(path_);
    part_.checkpoint = db ? ReadCheckpoint(*db, part_.name) : "";
    checkpoint_ = part_.checkpoint.empty() ? Checkpoint() : Checkpoint::Parse(part_.checkpoint);
    return part_.checkpoint.empty() ? std::nullopt : std::optional(checkpoint_);
  }

  void Begin(const Plan& plan) override {
    staged_.tables.emplace();
    staged_.start_us = NowUs();
    for (const View& feed : plan.feeds) staged_.tables->push_back(feed.schema->name);
  }

  void SetProgress(ProgressOf kind, const std::string& name, const Progress* progress) override {
    checkpoint_.SetProgress(kind, name, progress);
  }

  void Commit(const CommitPoint& point) override {
    Drain();
    if (!writer_) writer_ = Writer::For(path_);
    point.Update(checkpoint_);
    std::swap(staged_, sent_);
    staged_.Clear();
    stored_ = std::async(std::launch::async, [this, checkpoint = checkpoint_.Serialize()] {
      writer_->Commit(part_, sent_, checkpoint);
      part_.checkpoint = checkpoint;
    });
  }

  void Drain() override {
    if (stored_.valid()) stored_.get();
  }

  void Probe() override {
    Drain();
    if (writer_) writer_->Probe(part_);
  }

  size_t preferred_writes() const override {
    return staged_.arena.used_bytes() < kPreferredBytes ? kPreferredWrites : 0;
  }

  // The events are the user's, and cannot be made again, so they stay.
  std::vector<std::string> Installed(bool remove) override {
    const std::unique_ptr<Connection> db = OpenExisting(path_);
    if (!db || db->Integer("SELECT count(*) FROM checkpoints") == 0) return {};
    if (remove) {
      db->Execute(
          "BEGIN IMMEDIATE; DELETE FROM checkpoints; DELETE FROM links; "
          "DELETE FROM followed; COMMIT");
    }
    return {fmt::format("the checkpoint in {} (its events stay)", path_)};
  }

  void Append(const View& feed, const Event& event) override {
    Writes::Step& step = Stage(feed, Writes::Step::Kind::kEvent, event.origin);
    Record& record = step.record;
    record.op = static_cast<Operation>(event.op);
    if (!record.has_key()) return;
    record.key = KeyText(feed, event.after != nullptr ? event.after : event.before);
    record.moved = event.Moves(feed.key_columns);
    if (record.moved) record.old_key = KeyText(feed, event.before);
    if (event.before != nullptr) record.before = RowText(feed, event.before, true, step);
    if (event.after != nullptr) record.after = RowText(feed, event.after, false, step);
    staged_.has_drafts |= step.is_draft;
  }

  void NoteGap(const View& feed, const Gap& gap) override {
    Record& record = Stage(feed, Writes::Step::Kind::kEvent).record;
    record.op = Operation::kGap;
    record.reason = staged_.arena.Copy(gap.reason);
  }

  bool BeginBuild(const View& feed, bool resumed) override {
    if (!resumed) Stage(feed, Writes::Step::Kind::kBeginSnapshot);
    return false;
  }

  void EndBuild(const View& feed) override { Stage(feed, Writes::Step::Kind::kEndSnapshot); }

  void SetLink(const std::string& table, std::string_view link, bool present) override {
    staged_.links.push_back({present ? Writes::Link::Kind::kAdd : Writes::Link::Kind::kRemove,
                             staged_.arena.Copy(table), staged_.arena.Copy(link)});
  }

  void ResetLinks(const std::string& table, bool /*keep*/) override {
    staged_.links.push_back({Writes::Link::Kind::kRemoveAll, staged_.arena.Copy(table)});
  }

  std::optional<std::vector<std::vector<std::string>>> FindLinks(
      const std::string& table, std::span<const std::string> prefixes, size_t limit) override {
    Drain();
    return writer_->FindLinks(table, prefixes, limit);
  }

 private:
  Writes::Step& Stage(const View& feed, Writes::Step::Kind kind, const Origin* origin = nullptr) {
    const bool timed = origin != nullptr && origin->commit_time_us != 0;
    staged_.steps.push_back({.kind = kind,
                             .record = {.table = staged_.arena.Copy(feed.schema->name),
                                        .txn = staged_.arena.Copy(origin ? origin->id : ""),
                                        .time_us = timed ? origin->commit_time_us : NowUs()}});
    return staged_.steps.back();
  }

  std::string_view KeyText(const View& feed, Row row) {
    text_.clear();
    feed.AppendKey(row, text_);
    MakeKeyText(text_);
    return staged_.arena.Copy(text_);
  }

  std::string_view RowText(const View& feed, Row row, bool is_old, Writes::Step& step) {
    text_.clear();
    step.is_draft |= AppendDraft(feed, row, is_old, text_);
    return staged_.arena.Copy(text_);
  }

  const std::string path_;
  Checkpoint checkpoint_;
  Writes staged_;
  std::string text_;
  // The commit's thread has these until Drain().
  std::shared_ptr<Writer> writer_;
  Writer::Part part_;
  Writes sent_;
  std::future<void> stored_;  // Last, because its destructor waits for that thread.
};

}  // namespace

std::unique_ptr<Sink> OpenSink(const Config& config) {
  return std::make_unique<HistorySink>(config);
}

}  // namespace freshet::history
