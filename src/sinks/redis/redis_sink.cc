#include "sinks/redis/redis_sink.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "core/text.h"
#include "redis/bus.h"
#include "sinks/redis/checkpoint_hash.h"
#include "sinks/redis/cluster_chain.h"
#include "sinks/redis/event_records.h"
#include "sinks/redis/hash_dump.h"
#include "sinks/redis/hash_patch.h"
#include "sinks/redis/invalidation.h"
#include "sinks/redis/key_reader.h"
#include "sinks/redis/key_scan.h"
#include "sinks/redis/names.h"
#include "sinks/redis/server_check.h"
#include "sinks/redis/stream_repeats.h"
#include "sinks/redis/transaction.h"

namespace freshet::redis {
namespace {

constexpr size_t kMostValueBytes = size_t{512} << 20;  // Redis's proto-max-bulk-len.

// Redis would spend more on RESTORE's checksum than that command saves it. A Cluster takes RESTORE
// all the same, as it runs commands one by one while their slot is moving.
bool IsLarge(const View& view, Row row) {
  constexpr size_t kLargeValueBytes = size_t{16} << 10;
  return std::ranges::any_of(
      view.columns, [row](uint32_t id) { return row[id].text().size() >= kLargeValueBytes; });
}

std::unique_ptr<Chain> OpenChain(const Endpoint& endpoint, const Names& names, bool cluster) {
  if (cluster) return std::make_unique<ClusterChain>(endpoint, names);
  return std::make_unique<TransactionChain>(endpoint, names.Checkpoint());
}

class RedisSink final : public Sink {
 public:
  explicit RedisSink(const Config& config)
      : config_(config),
        names_(config),
        checkpoint_key_(names_.Checkpoint()),
        reader_(config.redis),
        writer_(OpenChain(config.redis, names_, reader_.cluster())) {}

  std::vector<Error> Check(const Plan& plan) override {
    std::vector<Error> problems = CheckServer(reader_, config_, plan);
    if (problems.empty() && !committed_) problems = CheckPermissions(reader_, config_, plan);
    return problems;
  }

  std::optional<Checkpoint> Load() override {
    // Some managed services and ACLs withhold these.
    can_restore_ = WouldAccept(reader_, {"RESTORE", names_.Probe(), "0", ""});
    can_eval_ = WouldAccept(reader_, {"EVAL", "", "0"});
    const auto is_stream = [](const KeyEntry& entry) { return entry.shape == Shape::kStream; };
    if (reader_.cluster() && std::ranges::any_of(config_.keys, is_stream) &&
        WouldAccept(reader_, {"XREVRANGE", names_.Probe(), "+", "-"})) {
      repeats_.emplace();
    }
    const std::string_view reply = writer_->Read();
    if (reply[0] == '-' && !reply.starts_with("-WRONGTYPE")) {
      throw reader_.Explain(resp::Cursor(reply).Next().text);
    }
    std::optional<Checkpoint> checkpoint = DecodeCheckpoint(resp::Cursor(reply));
    found_ = checkpoint.has_value();
    // It still names the keys, but no longer vouches for them.
    if (found_ && writer_->damaged()) checkpoint->position.clear();
    invalidation_.ReadGeneration(resp::Cursor(reply));
    return checkpoint;
  }

  std::optional<Words> AskLeader(uint64_t leader, Words question,
                                 std::chrono::milliseconds timeout) override {
    if (!asker_) asker_.emplace(config_.redis, names_.ReplyPrefix());
    return asker_->Ask(names_.ProcessChannel(leader), std::move(question), timeout);
  }

  void Put(const View& view, std::string_view key, Row row, PutMode mode) override {
    if (view.is_set()) {
      PutMember(view, key, row);
    } else if (view.entry.shape == Shape::kJson) {
      PutJson(view, key, row, mode);
    } else if (mode == PutMode::kIfPresent) {
      if (can_restore_ && can_eval_) {
        writer_->Script(kRestoreIfPresent, key, Dump(view, row));
      } else {
        Remove(key);
      }
    } else if (can_restore_ && (reader_.cluster() || !IsLarge(view, row))) {
      writer_->Command({"RESTORE", key, Expiry(view), Dump(view, row), "REPLACE"});
    } else {
      ReplaceFields(view, key, row);
    }
  }

  std::vector<bool> CanPatch(const View& view, std::span<const std::string> keys) override {
    const bool can =
        can_eval_ && view.entry.shape == Shape::kHash && view.columns.size() <= kMostPatchedColumns;
    // A key that must be there, and is not, has to be written whole.
    if (can && view.complete()) return AreHashes(Reader(), keys);
    return std::vector(keys.size(), can && view.entry.on_demand);
  }

  void Patch(const View& view, std::string_view key, Row row) override {
    writer_->Script(kPatchIfPresent, key, Bounded(view, EncodePatch(view, row)));
  }

  void Remove(std::string_view key) override { writer_->Extend({"DEL"}, {key}); }

  void RemoveMember(const View& set, std::string_view key, std::string_view member) override {
    writer_->Extend({set.score ? "ZREM" : "SREM", key}, {member});
  }

  void Append(const View& feed, const Event& event) override {
    for (const EventRecord& record : records_.Encode(feed, event)) {
      if (feed.entry.shape == Shape::kChannel) {
        writer_->Command({"PUBLISH", record.key, record.value});
      } else if (repeats_) {
        repeats_->Hold(feed, record);
      } else {
        AddEntry(feed, record.key, record.field, record.value);
      }
    }
  }

  // Debezium's form has no place for one. The pipeline logs and counts it.
  void NoteGap(const View& /*feed*/, const Gap& /*gap*/) override {}

  void Invalidate(const View& rule, std::string_view key) override {
    invalidation_.Add(*writer_, rule, key);
  }

  void VoidAllLeases() override {
    writer_->Record({"HSET", checkpoint_key_}, {"leases", invalidation_.NewGeneration()});
  }

  void RemoveEvictionNote(std::string_view note) override {
    writer_->Afterwards({"SREM", EvictionNotesKey(config_)}, {note});
  }

  void SetBypassed(bool bypassed) override {
    writer_->Record({"HSET", checkpoint_key_}, {"bypass", bypassed ? "on" : "off"});
  }

  void SetProgress(ProgressOf kind, const std::string& name, const Progress* progress) override {
    const std::string field = ProgressField(kind, name);
    if (progress == nullptr) {
      writer_->Record({"HDEL", checkpoint_key_}, {field});
    } else {
      writer_->Record({"HSET", checkpoint_key_}, {field, EncodeProgress(*progress)});
    }
  }

  void SetLink(const std::string& table, std::string_view link, bool present) override {
    if (present) {
      writer_->Record({"ZADD", links_prefix_ + table}, {"0", link});
    } else {
      writer_->Record({"ZREM", links_prefix_ + table}, {link});
    }
  }

  void ResetLinks(const std::string& table, bool keep) override {
    writer_->Record({"UNLINK"}, {links_prefix_ + table});
    if (keep) SetLink(table, "", true);
  }

  void Commit(const CommitPoint& point) override {
    if (repeats_ && !repeats_->empty()) {
      for (const auto& [key, entries] : repeats_->TakeNew(Reader())) {
        for (const auto& entry : entries) AddEntry(*entry.feed, key, entry.field, entry.value);
      }
      repeats_.reset();
    }
    if (!std::exchange(committed_, true) && !found_) {
      writer_->Record({"DEL"}, {checkpoint_key_});  // It may be of the wrong type.
      writer_->Record({"HSET", checkpoint_key_}, {"format", kCheckpointFormat});
    }
    writer_->Record({"HSET", checkpoint_key_},
                    {"stamp", point.stamp.Serialize(), "position", point.position, "partial",
                     EncodePartial(point.partial)});
    writer_->Commit(point, invalidation_.generation());
  }

  void Drain() override { writer_->Drain(); }
  void Probe() override { writer_->Probe(); }

  std::vector<Row> Recall(const View& view, std::span<const std::string> keys,
                          Arena& arena) override {
    return RecallRows(Reader(), view, keys, arena);
  }

  std::vector<Drift> Compare(const View& view, std::span<const Row> rows) override {
    return CompareRows(Reader(), view, rows);
  }

  std::vector<std::string> EvictionNotes(size_t most) override {
    Reader().Send({"SRANDMEMBER", EvictionNotesKey(config_), std::to_string(most)});
    resp::Cursor reply(reader_.Receive());
    std::vector<std::string> notes(reply.Next().children());
    for (std::string& note : notes) note = reply.Next().text;
    return notes;
  }

  std::vector<std::string> ScanKeys(const std::string& prefix, std::string& cursor) override {
    return ScanPrefix(Reader(), names_, prefix, cursor);
  }

  std::vector<std::vector<std::string>> ScanMembers(const View& set,
                                                    std::span<const std::string> keys,
                                                    std::span<std::string> cursors) override {
    return ScanSets(Reader(), set, keys, cursors);
  }

  std::vector<std::string> Misfits(const View& view, std::span<const std::string> keys) override {
    return FindMisfits(Reader(), view, keys);
  }

  std::vector<std::string> Installed(bool remove) override {
    const Checkpoint stored = Load().value_or(Checkpoint());
    std::vector<std::string> things{fmt::format("the keys {}*", names_.prefix())};
    PatternIndex mapped;
    for (const auto& [pattern, progress] : stored.views) {
      things.push_back("the keys " + pattern);
      mapped.Add(KeyPattern::FromText(pattern));
    }
    if (!remove) return things;
    if (mapped.size() > 0) {
      // If this is cut short, the checkpoint still names the keys, but no longer vouches for them.
      reader_.Call({"HDEL", checkpoint_key_, "position"});
      UnlinkAll(mapped);
    }
    PatternIndex own;
    own.Add(KeyPattern({names_.prefix(), ""}, {false}));
    UnlinkAll(own);
    return things;
  }

  std::optional<std::vector<std::vector<std::string>>> FindLinks(
      const std::string& table, std::span<const std::string> prefixes, size_t limit) override {
    return RangeLinks(Reader(), links_prefix_ + table, prefixes, limit);
  }

 private:
  void UnlinkAll(const PatternIndex& patterns) {
    std::string cursor;
    do {
      size_t sent = 0;
      for (const std::string& key : ScanKeys(patterns.CommonPrefix(), cursor)) {
        if (patterns.Find(key) == PatternIndex::kNone) continue;
        reader_.Send({"UNLINK", key});
        ++sent;
      }
      for (; sent > 0; --sent) reader_.Expect();
    } while (!cursor.empty());
  }

  Router& Reader() {
    writer_->Drain();
    return reader_;
  }

  // In milliseconds, "0" for never. Up to a tenth is taken off, so that keys that were filled
  // together do not expire together.
  std::string Expiry(const View& view) {
    const int64_t ttl = view.entry.ttl.count();
    if (ttl == 0) return "0";
    return std::to_string(ttl - std::uniform_int_distribution<int64_t>(0, ttl / 10)(random_));
  }

  static std::string_view Bounded(const View& view, std::string_view value) {
    if (value.size() <= kMostValueBytes) return value;
    throw Error(ErrorKind::kConfig,
                fmt::format("a row of `{}` is over 512 MB, the most that Redis takes in one value",
                            view.schema->name),
                "leave its largest column out with `columns` or `exclude`");
  }

  std::string_view Dump(const View& view, Row row) {
    return Bounded(view, dump_.Encode(*view.schema, view.columns, row));
  }

  void AddEntry(const View& feed, std::string_view key, std::string_view field,
                std::string_view value) {
    if (feed.entry.maxlen == 0) {
      writer_->Command({"XADD", key, "*", field, value});
    } else {
      writer_->Command(
          {"XADD", key, "MAXLEN", "~", std::to_string(feed.entry.maxlen), "*", field, value});
    }
  }

  void PutMember(const View& set, std::string_view key, Row row) {
    if (const std::optional<double> score = set.ScoreOf(row)) {
      writer_->Extend({"ZADD", key}, {fmt::to_string(*score), set.MemberFor(row)});
    } else {
      writer_->Extend({"SADD", key}, {set.MemberFor(row)});
    }
  }

  void PutJson(const View& view, std::string_view key, Row row, PutMode mode) {
    json_.clear();
    view.AppendJson(row, json_);
    const std::string_view value = Bounded(view, json_);
    if (mode == PutMode::kIfPresent) {
      writer_->Command({"SET", key, value, "XX", "KEEPTTL"});
    } else if (view.entry.ttl.count() > 0) {
      writer_->Command({"SET", key, value, "PX", Expiry(view)});
    } else {
      writer_->Extend({"MSET"}, {key, value});
    }
  }

  void ReplaceFields(const View& view, std::string_view key, Row row) {
    Remove(key);
    for (const uint32_t id : view.columns) {
      if (!row[id].has_value()) continue;
      writer_->Extend({"HSET", key},
                      {view.schema->columns[id].name, Bounded(view, row[id].text())});
    }
    if (view.entry.ttl.count() > 0) writer_->Command({"PEXPIRE", key, Expiry(view)});
  }

  const Config& config_;
  Names names_;
  std::string checkpoint_key_;
  Router reader_;
  std::unique_ptr<Chain> writer_;
  std::string links_prefix_ = names_.LinksPrefix(reader_.cluster());
  Invalidation invalidation_{names_.prefix(), reader_.cluster()};
  std::optional<Asker> asker_;
  bool can_restore_ = false;
  bool can_eval_ = false;
  bool found_ = false;
  bool committed_ = false;
  EventRecords records_{config_};
  std::optional<StreamRepeats> repeats_;  // Until a commit has had entries.
  HashDump dump_;
  std::string json_;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace

std::unique_ptr<Sink> OpenSink(const Config& config) { return std::make_unique<RedisSink>(config); }

}  // namespace freshet::redis
