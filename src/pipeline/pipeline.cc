#include "pipeline/pipeline.h"

#include <algorithm>
#include <new>
#include <utility>

#include "core/log.h"
#include "core/text.h"
#include "pipeline/follower.h"
#include "pipeline/session.h"

namespace freshet {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kShortestRetry{5};
constexpr milliseconds kLongestRetry{500};
constexpr milliseconds kSteadyAfter{1000};
constexpr milliseconds kLeaderPatience{1500};
constexpr milliseconds kIdleInterval{100};
constexpr size_t kMostLogged = 100;

uint64_t RandomId() { return Hash(RandomToken()); }

std::vector<std::string> TableNames(const Plan& plan) {
  std::vector<std::string> names;
  names.reserve(plan.tables.size());
  for (const auto& table : plan.tables) names.push_back(table->name);
  return names;
}

// The gateway and the other pipelines need not die of one huge row.
void RunWithinMemory(Session& session) {
  try {
    session.Run();
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::kUnavailable, "there is not enough memory for a row or a transaction",
                "raise the process's limit: allow for seven times the largest row, or 600 MB for a "
                "huge transaction");
  }
}

}  // namespace

Pipeline::Pipeline(Config config, Source& source, SinkOpener open_sink, Refusal refused)
    : config_(std::move(config)),
      source_(source),
      open_sink_(std::move(open_sink)),
      refused_(std::move(refused)),
      id_(RandomId()),
      exchange_(config_.sink, std::make_shared<Plan>(MakeDormantPlan(config_))) {}

void Pipeline::Start() {
  thread_ = std::thread([this] { Run(); });
}

Pipeline::~Pipeline() {
  exchange_.Stop();
  if (thread_.joinable()) thread_.join();
}

void Pipeline::Run() {
  if (config_.sink != SinkKind::kRedis) log::SetLabel(NameOf(config_.sink));
  for (milliseconds pause = kShortestRetry; !exchange_.stopping();) {
    const Clock::time_point began = Clock::now();
    milliseconds longest = kIdleInterval;
    try {
      RunSession();
      logged_.clear();
    } catch (const Error& error) {
      if (!Recover(error)) break;
      longest = kLongestRetry;
    }
    pause = Clock::now() - began > kSteadyAfter ? kShortestRetry : std::min(2 * pause, longest);
    exchange_.waker().Wait(pause);
  }
  exchange_.SetLeading(false);
}

// So that what meets every try is logged once.
bool Pipeline::IsNews(const std::string& text) {
  if (logged_.size() >= kMostLogged) logged_.clear();
  return logged_.insert(text).second;
}

// The one place that decides between going on and giving up.
bool Pipeline::Recover(const Error& error) {
  const bool news = IsNews(error.cause());
  const Clock::duration lasted = std::exchange(session_lasted_, {});
  switch (error.kind()) {
    case ErrorKind::kSchemaChanged:
    case ErrorKind::kSinkLost:
    case ErrorKind::kFenced:
    case ErrorKind::kBusy:
      if (news) log::Info("starting afresh: {}", error.cause());
      exchange_.ReportState("starting", error);
      return true;
    case ErrorKind::kLogLost:
      log::Warning("rebuilding every table: {}", error.cause());
      log_lost_ = true;
      exchange_.ReportState("starting", error);
      return true;
    case ErrorKind::kConfig:
    case ErrorKind::kRejected:
      if (started_) break;
      refused_(error);
      return false;
    case ErrorKind::kUnavailable:
    case ErrorKind::kCorrupt:
      break;
  }
  if (news) log::Failure("stalled, and trying again: {}", error.Describe());
  exchange_.ReportStall(error, lasted);
  return true;
}

void Pipeline::RunSession() {
  // Redis itself says who leads it, since gateways that stand by must follow that process.
  const bool in_redis = config_.sink == SinkKind::kRedis;
  if (!in_redis && !Elected()) return;
  if (exchange_.paused() && exchange_.leading()) {
    exchange_.ReportState("paused", std::nullopt);
    return;
  }
  Footing footing{.sink = open_sink_(config_)};
  footing.sink->Claim();
  footing.stored = footing.sink->Load().value_or(Checkpoint());
  if (in_redis && !started_) LearnDormantKeys(footing.stored);
  if (in_redis && StandBy(*footing.sink, footing.stored)) return;
  Prepare(footing);

  const std::vector<std::string> patterns = PatternsOf(config_, *footing.plan);
  owned_.insert(patterns.begin(), patterns.end());
  const std::string from = footing.reader->position()->Describe();
  if (IsNews(from)) log::Info("following the log from {}", from);
  started_ = true;
  const Clock::time_point began = Clock::now();
  Session session(config_, exchange_, std::move(footing), next_verify_);
  try {
    RunWithinMemory(session);
  } catch (const Error&) {
    session_lasted_ = Clock::now() - began;
    if (session_lasted_ > kSteadyAfter) logged_.clear();
    if (!session.retiring()) owned_ = {patterns.begin(), patterns.end()};
    throw;
  }
  exchange_.ReportState(exchange_.paused() ? "paused" : "starting", std::nullopt);
}

bool Pipeline::Elected() {
  if (election_.Win()) return true;
  BecomeStandby();
  return false;
}

std::shared_ptr<const Plan> Pipeline::ReadStandbyPlan() {
  auto plan = std::make_shared<Plan>(MakePlan(config_, source_.Connect()->ReadCatalog()));
  if (!started_ && !plan->problems.empty()) throw Combine(plan->problems);
  started_ = true;
  return plan;
}

void Pipeline::BecomeStandby() {
  log_lost_ = false;
  if (!started_) exchange_.Close(ReadStandbyPlan());
  if (exchange_.status().state != "standby") {
    log::Info("standing by: another process named {} leads", config_.name);
  }
  exchange_.Report({.state = "standby"});
  logged_.clear();
}

// Returns false at once if no other process leads.
bool Pipeline::StandBy(Sink& sink, const Checkpoint& stored) {
  const uint64_t leader = stored.stamp.leader;
  if (leader == 0 || leader == id_) return false;
  exchange_.SetLeading(false);
  exchange_.SetBypassed(stored.bypassed);
  if (sink.AskLeader(leader, {"leading"}, kLeaderPatience) != std::vector<std::string>{"yes"}) {
    return false;
  }
  BecomeStandby();
  Follower(config_, exchange_, sink, leader, [this] { return ReadStandbyPlan(); }).Run();
  return true;
}

// Until the catalog has been read, only the checkpoint can say which keys `table: "*"` stands for.
void Pipeline::LearnDormantKeys(const Checkpoint& stored) {
  auto plan = std::make_shared<Plan>(MakeDormantPlan(config_));
  for (const auto& [pattern, progress] : stored.views) {
    if (!progress.definition.empty()) plan->dormant.Add(KeyPattern::FromText(pattern));
  }
  exchange_.Close(std::move(plan));
}

// Checks everything, claims the sink, and opens the log.
void Pipeline::Prepare(Footing& footing) {
  Sink& sink = *footing.sink;
  Checkpoint& stored = footing.stored;
  footing.database = source_.Connect();
  Database& database = *footing.database;
  const auto first = std::make_shared<Plan>(MakePlan(config_, database.ReadCatalog()));
  // A table that has become unsafe must leave the log even while the pipeline cannot go on.
  if (first->has_unfit_table && (started_ || !stored.position.empty()))
    database.Publish(first->tables);
  footing.survey = TakeSurvey(config_, *first, database, sink, stored, owned_, !started_);
  if (!footing.survey.problems.empty()) {
    // Keys that seem to be a stranger's may be those of a process that has claimed the sink since.
    if (sink.Load().value_or(Checkpoint()).stamp != stored.stamp) {
      throw Error(ErrorKind::kFenced, "another process has started meanwhile", "none is needed");
    }
    if (started_) exchange_.Close(first);
    throw Combine(footing.survey.problems);
  }

  footing.taking_over =
      !config_.start_at.empty() && stored.position.empty() && stored.feeds.empty();
  if (log_lost_ || stored.position.empty()) {
    stored.position.clear();
    stored.partial.clear();
    stored.ahead = 0;
  }
  if (config_.sink == SinkKind::kRedis) exchange_.SetLeading(true);
  // Versions may have been learnt from another leader, and be above our own sequence.
  exchange_.mutable_versions().SetAll(exchange_.committed());
  footing.stamp = {id_, RandomId(), ++exchange_.committed()};
  sink.Commit({.stamp = footing.stamp,
               .position = stored.position,
               .partial = stored.partial,
               .ahead = stored.ahead});
  sink.Drain();
  log_lost_ = false;

  database.Publish(first->tables);
  std::string position = stored.position;
  if (position.empty()) {
    position = footing.taking_over ? database.StartLogAt(config_.start_at) : database.StartLog();
  }
  // Read again: publishing changes fingerprints, and the log will not show DDL from before it
  // began.
  footing.plan = std::make_shared<Plan>(MakePlan(config_, database.ReadCatalog()));
  const Plan& plan = *footing.plan;
  if (!plan.problems.empty() || TableNames(plan) != TableNames(*first) ||
      PatternsOf(config_, plan) != PatternsOf(config_, *first)) {
    throw SchemaChanged();
  }
  Announce(plan);
  footing.reader = source_.OpenLog(plan.tables, position);
  sink.Begin(plan);
}

void Pipeline::Announce(const Plan& plan) {
  std::set<std::string> notices(plan.notices.begin(), plan.notices.end());
  for (const auto& [table, error] : plan.missing) {
    notices.insert(fmt::format("table {} is gone, so its keys go too until it comes back", table));
  }
  if (config_.keys.empty() && config_.queries.empty() && config_.invalidate.empty()) {
    notices.insert("nothing is mirrored: the config has no `keys`");
  }
  for (const std::string& notice : notices) {
    if (!announced_.contains(notice)) log::Warning("{}", notice);
  }
  announced_ = std::move(notices);
}

}  // namespace freshet
