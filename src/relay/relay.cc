#include "relay/relay.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "config/kafka_source.h"
#include "core/log.h"
#include "core/text.h"
#include "pipeline/survey.h"
#include "relay/barrier.h"
#include "relay/lanes.h"

namespace freshet::relay {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kRetryPause{200};
constexpr milliseconds kReportInterval{100};
constexpr milliseconds kTopicsInterval{2000};

void AddProblems(const std::vector<Error>& more, std::vector<Error>& problems) {
  problems.insert(problems.end(), more.begin(), more.end());
}

// Each topic is bound by itself, so no plan has seen two tables' keys.
void CheckOverlaps(const Config& config, const Plan& plan, std::vector<View>& earlier,
                   std::vector<Error>& problems) {
  for (const View& view : plan.views) {
    for (const View& other : earlier) {
      if (!view.pattern.Overlaps(other.pattern)) continue;
      problems.push_back(config.ErrorAt(view.entry.key.line,
                                        fmt::format("the keys of `{}` overlap those of `{}`",
                                                    view.schema->name, other.schema->name),
                                        "give one of them a prefix that the other cannot produce"));
    }
  }
  for (const View& view : plan.views) earlier.push_back(view);
}

// Tries the config on the newest record of each topic.
std::vector<Error> SurveyTopics(const Config& config, Surroundings& around) {
  Topics topics = around.cluster.FindTopics();
  std::vector<Error> problems = topics.problems;
  std::vector<View> views;
  if (topics.found.empty()) around.open_sink(config)->Load();
  for (auto& [name, topic] : topics.found) {
    const Steward steward(std::move(topic), around);
    const std::unique_ptr<Seat> seat = steward.Open(std::nullopt);
    const std::optional<Sample> sample = around.cluster.Newest(steward.topic());
    if (!sample) continue;
    try {
      const std::unique_ptr<const Plan> plan = steward.Bind(sample->layout);
      CheckOverlaps(config, *plan, views, problems);
      AddProblems(seat->sink().Check(*plan), problems);
      AddProblems(steward.Trespasses(*plan, *seat), problems);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kConfig) throw;
      problems.push_back(error);
    }
  }
  return problems;
}

class Relay final : public Flow {
 public:
  Relay(Config config, SinkOpener open_sink, Refusal refused)
      : config_(std::move(config)),
        open_sink_(std::move(open_sink)),
        refused_(std::move(refused)),
        exchange_(config_.sink, std::make_shared<Plan>()) {}

  ~Relay() override {
    exchange_.Stop();
    if (thread_.joinable()) thread_.join();
  }
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  void Start() override {
    thread_ = std::thread([this] { Run(); });
  }

  const Config& config() const override { return config_; }
  uint64_t id() const override { return id_; }
  Exchange& exchange() override { return exchange_; }

 private:
  void Run() {
    try {
      if (const auto needs = NeedsOfDatabase(config_); !needs.empty()) throw Combine(needs);
      Cluster cluster(config_);
      Surroundings around{open_sink_, id_, cluster, exchange_};
      Lanes lanes(config_, around);
      if (AwaitSurvey(around)) Serve(cluster, lanes);
    } catch (const Error& error) {
      exchange_.ReportState("stopped", error);
      refused_(error);
    }
    barrier_.reset();
    for (const SyncRequest& asker : waiting_) asker.done(false);
    exchange_.Close(std::make_shared<Plan>());
    exchange_.SetLeading(false);
  }

  // False if it is asked to stop first. Throws the config's mistakes.
  bool AwaitSurvey(Surroundings& around) {
    for (; !exchange_.stopping(); exchange_.waker().Wait(kRetryPause)) {
      try {
        const std::vector<Error> problems = SurveyTopics(config_, around);
        if (!problems.empty()) throw Combine(problems);
        // An entry that has been removed takes its keys along, even if it was its table's last.
        for (Topic& topic : around.cluster.FindTopics().unmapped) {
          Steward(std::move(topic), around).Installed(true);
        }
        return true;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kConfig) throw;
        if (Note(error)) exchange_.ReportState("stalled", error);
      }
    }
    return false;
  }

  void Serve(Cluster& cluster, Lanes& lanes) {
    log::Info("{}: reading the topics {}.*", NameOf(config_.sink), config_.kafka_source->prefix);
    failure_.reset();
    exchange_.ReportAlive();
    exchange_.SetLeading(true);
    exchange_.Open();
    while (!exchange_.stopping()) {
      // Partitions that are running go on, whatever else fails.
      if (Clock::now() >= not_before_) Manage(cluster, lanes);
      lanes.Pump();
      if (Clock::now() < next_report_) continue;
      lanes.Probe();
      Report(lanes);
    }
    lanes.SetShare({});
  }

  // Whether it is a stall.
  bool Note(const Error& error) {
    if (PassesByItself(error)) return false;
    if (!failure_ || failure_->cause() != error.cause()) {
      log::Failure("stalled, and trying again: {}", error.Describe());
    }
    failure_ = error;
    return true;
  }

  void Manage(Cluster& cluster, Lanes& lanes) {
    try {
      TakeRequests();
      const bool opening = !barrier_ && !waiting_.empty();
      if (opening || failure_ || Clock::now() >= next_topics_) FindTopics(cluster, lanes);
      const std::optional<std::set<Partition>>& share = cluster.Poll();
      joined_ = share.has_value() || lanes.stewards().empty();
      lanes.SetShare(share && !exchange_.paused() ? *share : std::set<Partition>());
      for (; !backfills_.empty(); backfills_.pop_back()) {
        for (const auto& [name, steward] : lanes.stewards()) {
          if (steward->topic().table == backfills_.back().table) steward->Refill();
        }
      }
      if (!exchange_.paused()) lanes.HeedGaps();
      if (opening) {
        Offsets ends = cluster.Ends(lanes.AllPartitions());
        barrier_.emplace(std::exchange(waiting_, {}), std::move(ends));
      }
      if (barrier_ && barrier_->Passed(lanes)) {
        Report(lanes);  // Before `wait` is answered.
        barrier_.reset();
      }
      if (joined_) failure_.reset();
    } catch (const Error& error) {
      Note(error);
      not_before_ = Clock::now() + kRetryPause;
    }
  }

  void TakeRequests() {
    Requests requests = exchange_.Take();
    for (SyncRequest& sync : requests.syncs) waiting_.push_back(std::move(sync));
    for (BackfillRequest& backfill : requests.backfills) backfills_.push_back(std::move(backfill));
    for (const VerifyRequest& verify : requests.verifies) {
      verify.report(VerifyRequest::Event::kAbandoned, {});
    }
  }

  void FindTopics(Cluster& cluster, Lanes& lanes) {
    next_topics_ = Clock::now() + kTopicsInterval;
    Topics topics = cluster.FindTopics();
    if (!topics.problems.empty()) throw Combine(topics.problems);
    std::set<std::string> names;
    auto plan = std::make_shared<Plan>();  // Commands look their tables up in it.
    for (const auto& [name, topic] : topics.found) {
      names.insert(name);
      plan->tables.push_back(std::make_shared<TableSchema>(TableSchema{.name = topic.table}));
    }
    plan->uses.resize(names.size());
    exchange_.PublishNotReady(std::move(plan));
    for (const auto& [table, warning] : topics.missing) {
      if (!missing_.contains(table)) log::Warning("{}", warning);
    }
    missing_ = std::move(topics.missing);
    lanes.SetTopics(std::move(topics.found), topics.has_gaps);
    cluster.Join(names);
    if (barrier_) barrier_->Lower(cluster.Ends(lanes.AllPartitions()));
    cluster.Advertise(lanes.positions());
  }

  void Report(const Lanes& lanes) {
    next_report_ = Clock::now() + kReportInterval;
    PipelineStatus status{.error = failure_};
    lanes.Describe(status);
    int32_t partitions = 0;
    for (const auto& [name, steward] : lanes.stewards()) {
      partitions += steward->topic().partitions;
      status.tables.push_back({steward->topic().table, "ready"});
    }
    for (const auto& [table, warning] : missing_) status.tables.push_back({table, "missing"});
    status.position = fmt::format("{} of {} partitions", lanes.size(), partitions);
    started_ |= joined_;
    if (started_) status.state = "streaming";
    if (status.error) status.state = "stalled";
    if (exchange_.paused()) status.state = "paused";
    exchange_.Report(std::move(status));
  }

  const Config config_;
  const SinkOpener open_sink_;
  const Refusal refused_;
  const uint64_t id_ = Hash(RandomToken());
  Exchange exchange_;

  std::vector<SyncRequest> waiting_;  // For the next barrier.
  std::optional<Barrier> barrier_;
  std::vector<BackfillRequest> backfills_;
  std::map<std::string, std::string> missing_;
  std::optional<Error> failure_;  // Of anything but a partition.
  bool joined_ = false;
  bool started_ = false;
  Clock::time_point not_before_;
  Clock::time_point next_topics_;
  Clock::time_point next_report_;
  std::thread thread_;
};

// For a command, which runs no flow.
template <typename Work>
auto Visit(const Config& config, const Flow::SinkOpener& open_sink, Work work) {
  Cluster cluster(config);
  Exchange exchange(config.sink, std::make_shared<Plan>());
  Surroundings around{open_sink, Hash(RandomToken()), cluster, exchange};
  return work(around);
}

}  // namespace

std::unique_ptr<Flow> MakeFlow(Config config, Flow::SinkOpener open_sink, Flow::Refusal refused) {
  return std::make_unique<Relay>(std::move(config), std::move(open_sink), std::move(refused));
}

std::vector<Error> Check(const Config& config, const Flow::SinkOpener& open_sink) {
  if (std::vector<Error> needs = NeedsOfDatabase(config); !needs.empty()) return needs;
  try {
    return Visit(config, open_sink, [&](Surroundings& around) {
      for (const auto& [table, warning] : around.cluster.FindTopics().missing) {
        log::Warning("{}", warning);
      }
      return SurveyTopics(config, around);
    });
  } catch (const Error& error) {
    return {error};
  }
}

std::vector<std::string> Installed(const Config& config, const Flow::SinkOpener& open_sink,
                                   bool remove) {
  return Visit(config, open_sink, [&](Surroundings& around) {
    std::vector<std::string> things;
    Topics topics = around.cluster.FindTopics();
    for (auto& [name, topic] : topics.found) topics.unmapped.push_back(std::move(topic));
    for (Topic& topic : topics.unmapped) {
      for (const std::string& pattern : Steward(std::move(topic), around).Installed(remove)) {
        things.push_back("the keys " + pattern);
      }
    }
    std::ranges::move(open_sink(config)->Installed(remove), std::back_inserter(things));
    return things;
  });
}

}  // namespace freshet::relay
