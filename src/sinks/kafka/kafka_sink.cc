#include "sinks/kafka/kafka_sink.h"

#include <fmt/format.h>

#include <deque>
#include <numeric>
#include <set>
#include <utility>

#include "core/log.h"
#include "core/time.h"
#include "sinks/kafka/checkpoint_topic.h"
#include "sinks/kafka/layout.h"
#include "sinks/kafka/table_writer.h"
#include "views/json.h"

namespace freshet::kafka {
namespace {

int64_t Total(const Ends& ends) { return std::reduce(ends.begin(), ends.end()); }

Error TopicLost(const std::string& topic) {
  return {ErrorKind::kSinkLost,
          fmt::format("the topic {} was deleted, has lost records, or has more partitions", topic),
          "none is needed"};
}

// Records go to the brokers as they are appended, inside a transaction that Commit() ends with the
// checkpoint. The transactional id, and no comparison of stamps, shuts out a deposed leader.
class KafkaSink final : public Sink {
 public:
  explicit KafkaSink(const Config& config)
      : layout_(config), producer_(layout_.kafka, layout_.checkpoint.name) {
    admin_.Refresh();
  }

  std::vector<Error> Check(const Plan& plan) override {
    if (plan_ == nullptr) return layout_.Check(plan, admin_);
    admin_.NoticeNewPartitions();  // For Probe().
    return {};
  }

  void Claim() override {
    producer_.Claim();
    claimed_ = true;
    admin_.Refresh();  // The last leader may have made topics until now.
  }

  std::optional<Checkpoint> Load() override {
    const std::string& topic = layout_.checkpoint.name;
    const Ends ends = admin_.EndsOf({topic}).at(topic);
    stored_ = Total(ends) == 0
                  ? StoredState()
                  : ReadCheckpointTopic(layout_.kafka.connection, topic, claimed_ ? ends[0] : 0);
    std::vector<std::string> topics;
    topics.reserve(stored_.witnesses.size());
    for (const auto& [table, witness] : stored_.witnesses) topics.push_back(witness.topic);
    const std::map<std::string, Ends> now = admin_.EndsOf(topics);
    lost_.clear();
    for (const auto& [table, witness] : stored_.witnesses) {
      if (!stored_.checkpoint || !IsAnother(witness.ends, now.at(witness.topic))) continue;
      lost_.insert(table);
      stored_.checkpoint->feeds[table] = {};
    }
    return stored_.checkpoint;
  }

  void Begin(const Plan& plan) override {
    plan_ = &plan;
    admin_.Create(layout_.TablesOf(plan));
    for (const View& feed : plan.feeds) tables_.emplace_back(layout_, feed, producer_, scratch_);
    const std::map<std::string, Ends> ends = admin_.EndsOf(OpenTopics());
    for (const auto& [topic, own] : ends) producer_.Open(topic).reached = own;
    for (const auto& [table, witness] : stored_.witnesses) {
      const auto now = ends.find(witness.topic);
      if (now != ends.end() && IsAnother(witness.ends, now->second)) throw TopicLost(witness.topic);
    }

    const Checkpoint stored = stored_.checkpoint.value_or(Checkpoint());
    if (!layout_.config.start_at.empty() && stored.position.empty() && stored.feeds.empty()) return;
    for (const View& feed : plan.feeds) {
      if (stored.feeds.contains(feed.schema->name)) continue;
      if (Total(WriterOf(feed).outlet().reached) == 0) continue;
      ReportOwnGap(
          feed, {"its topic has records, and no checkpoint says where they end", feed.backfilled});
    }
  }

  void SetProgress(ProgressOf /*kind*/, const std::string& name,
                   const Progress* progress) override {
    checkpoint_->SetFeed(name, progress);
  }

  void Append(const View& feed, const Event& event) override {
    TableWriter& writer = WriterOf(feed);
    if (event.op != EventOp::kTruncate) {
      writer.Write(event);
    } else if (layout_.kafka.truncates) {
      admin_.Refresh(writer.outlet().name);
      writer.WriteTruncate(event, admin_.Partitions(writer.outlet().name));
    } else {
      ReportOwnGap(feed, {"the table was truncated"}, true);
    }
  }

  void NoteGap(const View& feed, const Gap& gap) override {
    const bool lost = lost_.erase(feed.schema->name) > 0;
    SendGap(feed,
            {lost ? "its topic was deleted, or given more partitions" : gap.reason,
             gap.snapshot_follows},
            false);
  }

  std::vector<OwnGap> TakeOwnGaps() override { return std::exchange(own_gaps_, {}); }

  void Commit(const CommitPoint& point) override {
    if (!checkpoint_) OpenOwnTopics();
    checkpoint_->SetPosition(
        {.stamp = point.stamp, .position = point.position, .partial = point.partial});
    Finish();
  }

  void Drain() override {}

  // A commit is acknowledged before its markers reach the partitions, and consumers wait for those.
  void Expose() override {
    if (producer_.in_transaction()) {
      producer_.Flush();  // The brokers take no record of this one before they have ended the last.
      return;
    }
    std::map<std::string, Ends> wanted;
    for (const auto& [topic, outlet] : producer_.outlets()) wanted[topic] = outlet.marked;
    admin_.AwaitEnds(wanted);
  }

  void Probe() override {
    for (const auto& [topic, ends] : admin_.EndsOf(OpenTopics())) {
      Outlet& outlet = producer_.Open(topic);
      if (!ends.empty() && !IsAnother(outlet.reached, ends)) continue;
      outlet.replaced = true;
      RequireOwnTopics();
      for (const View& feed : plan_->feeds) {
        if (&WriterOf(feed).outlet() == &outlet && Total(outlet.reached) > 0) Finish();
      }
      throw TopicLost(topic);
    }
  }

  size_t preferred_writes() const override { return SIZE_MAX; }

  std::vector<std::string> Installed(bool remove) override {
    std::vector<std::string> things;
    for (const TopicSpec* topic : {&layout_.checkpoint, &layout_.gaps}) {
      if (admin_.Partitions(topic->name) == 0) continue;
      things.push_back("the topic " + topic->name);
      if (remove) admin_.Delete(topic->name);
    }
    return things;
  }

 private:
  TableWriter& WriterOf(const View& feed) { return tables_[feed.id - plan_->feeds[0].id]; }

  std::vector<std::string> OpenTopics() const {
    std::vector<std::string> topics;
    for (const auto& [topic, outlet] : producer_.outlets()) topics.push_back(topic);
    return topics;
  }

  // The loss of a table's topic is stored before anything makes that topic again.
  void OpenOwnTopics() {
    admin_.Create({layout_.checkpoint, layout_.gaps});
    checkpoint_.emplace(producer_, layout_.checkpoint.name);
    producer_.Open(layout_.gaps.name);
    for (const std::string& table : lost_) {
      log::Warning("{}", TopicLost(stored_.witnesses.at(table).topic).cause());
      Forget(table);
    }
  }

  // A feed with no definition starts with a gap and a snapshot.
  void Forget(const std::string& table) {
    const Progress none;
    checkpoint_->SetFeed(table, &none);
    checkpoint_->SetWitness(table, nullptr);
    stored_.witnesses.erase(table);
  }

  void RequireOwnTopics() {
    for (const TopicSpec* topic : {&layout_.checkpoint, &layout_.gaps}) {
      if (producer_.Open(topic->name).replaced) throw TopicLost(topic->name);
    }
  }

  // Commits, with what the deliveries have shown of each topic.
  void Finish() {
    producer_.Flush();
    RequireOwnTopics();
    const Outlet* replaced = nullptr;
    for (size_t i = 0; i < tables_.size(); ++i) {
      const std::string& table = plan_->feeds[i].schema->name;
      const Outlet& outlet = tables_[i].outlet();
      int64_t& witnessed = tables_[i].witnessed;
      if (outlet.replaced) {
        // No topic is as long as this, so the next Load() finds the loss too.
        const Witness witness{outlet.name, {INT64_MAX}};
        checkpoint_->SetWitness(table, &witness);
        replaced = &outlet;
      } else if (Total(outlet.reached) > 2 * witnessed) {
        const Witness witness{outlet.name, outlet.reached};
        checkpoint_->SetWitness(table, &witness);
        witnessed = Total(outlet.reached);
      }
    }
    producer_.Commit();
    if (replaced != nullptr) throw TopicLost(replaced->name);
  }

  void ReportOwnGap(const View& feed, const Gap& gap, bool emptied = false) {
    log::Warning("a gap in the events of table {}: {}", feed.schema->name, gap.reason);
    own_gaps_.push_back({feed.schema->name, gap.reason});
    SendGap(feed, gap, emptied);
  }

  void SendGap(const View& feed, const Gap& gap, bool emptied) {
    const std::string& topic = WriterOf(feed).outlet().name;
    std::string offsets = "null";
    if (emptied || gap.snapshot_follows) {
      producer_.Flush();
      admin_.Refresh(topic);
      offsets = fmt::format("[{}]", fmt::join(admin_.EndsOf({topic}).at(topic), ","));
    }
    const std::string value = fmt::format(
        R"({{"version":1,"topic":"{}","table":{},"reason":{},"snapshot_follows":{},"offsets":{},"ts_ms":{}}})",
        topic, json::Quoted(feed.schema->name), json::Quoted(gap.reason), gap.snapshot_follows,
        offsets, NowUs() / 1000);
    producer_.Send(producer_.Open(layout_.gaps.name),
                   {.key = topic, .value = value, .partition = 0});
  }

  struct Table : TableWriter {
    using TableWriter::TableWriter;
    int64_t witnessed = 0;  // Its witness is stored again each time that its topic has doubled.
  };

  const Layout layout_;
  Producer producer_;
  Admin admin_{producer_.client()};
  bool claimed_ = false;
  StoredState stored_;                          // As of Load().
  std::set<std::string> lost_;                  // The tables whose topics Load() found gone.
  std::optional<CheckpointWriter> checkpoint_;  // From the first commit on.
  std::vector<OwnGap> own_gaps_;
  const Plan* plan_ = nullptr;
  TableWriter::Scratch scratch_;
  std::deque<Table> tables_;  // For each of the plan's feeds.
};

}  // namespace

std::unique_ptr<Sink> OpenSink(const Config& config) {
  if (!config.has_database()) {
    throw Error(ErrorKind::kConfig, "`kafka` needs a database as its `source`",
                "remove it: MirrorMaker copies topics from one cluster to another");
  }
  return std::make_unique<KafkaSink>(config);
}

}  // namespace freshet::kafka
