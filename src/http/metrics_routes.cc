#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <array>

#include "gateway/gateway.h"
#include "gateway/reads/counters.h"
#include "gateway/writes/backlog.h"
#include "http/routes.h"

namespace freshet::http {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

// The samples of one scrape. A name that ends in _total is a counter's, and any other a gauge's.
class Scrape {
 public:
  template <typename Number>
  void Add(const std::string& name, const char* help, Labels labels, Number value) {
    auto family = std::ranges::find(families_, "freshet_" + name, &prometheus::MetricFamily::name);
    if (family == families_.end()) {
      using enum prometheus::MetricType;
      family = families_.insert(
          family, {"freshet_" + name, help, name.ends_with("_total") ? Counter : Gauge});
    }
    prometheus::ClientMetric& sample = family->metric.emplace_back();
    sample.label = std::move(labels);
    sample.counter.value = sample.gauge.value = static_cast<double>(value);
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

void AddTables(const PipelineStatus& status, Scrape& scrape) {
  for (const TableStatus& table : status.tables) {
    const Labels labels{{"sink", status.sink}, {"table", table.table}};
    scrape.Add("table_ready", "1 unless the table is being copied or is missing.", labels,
               table.state == "ready");
    scrape.Add("table_rows_copied", "Rows that the last backfill has copied.", labels,
               table.rows_copied);
    scrape.Add("table_rows_estimated", "The database's estimate of the table's rows.", labels,
               table.rows_estimated);
    scrape.Add("table_rebuilds_total", "Passes over the table.", labels, table.rebuilds);
  }
}

void AddPipeline(const PipelineStatus& status, Scrape& scrape) {
  constexpr std::array kStates{"starting", "backfilling", "streaming", "paused",
                               "stalled",  "standby",     "stopped"};
  const Labels sink{{"sink", status.sink}};
  scrape.Add("pipeline_healthy", "0 while the pipeline is starting, stalled or stopped.", sink,
             status.healthy());
  for (const char* state : kStates) {
    scrape.Add("pipeline_state", "1 for the state that the pipeline is in.",
               {sink.front(), {"state", state}}, status.state == state);
  }
  if (status.lag_ms) {
    scrape.Add("pipeline_lag_seconds", "How far the sink is behind the database.", sink,
               static_cast<double>(*status.lag_ms) / 1e3);
  }
  if (status.retained_log_bytes) {
    scrape.Add("pipeline_retained_log_bytes", "Log that the database keeps for the pipeline.", sink,
               *status.retained_log_bytes);
  }
  scrape.Add("pipeline_changes_total", "Row changes read from the log.", sink, status.changes);
  scrape.Add("pipeline_gaps_total", "Places where a feed lacks events.", sink, status.gaps);
  scrape.Add("pipeline_rejected", "Rows that the sink has refused.", sink, status.rejected);
  if (const std::optional<LastVerify>& verify = status.last_verify) {
    scrape.Add("verify_timestamp_seconds", "When the last verify ended.", sink,
               verify->time_us / 1'000'000);
    scrape.Add("verify_drift", "Keys that the last verify found wrong.", sink,
               verify->report.drift());
  }
  AddTables(status, scrape);
}

void AddGateway(const gateway::Gateway& gateway, const Rejections& rejections, Scrape& scrape) {
  const gateway::Counters& counters = gateway.counters();
  const auto add_reads = [&](const char* from, uint64_t reads) {
    scrape.Add("gateway_reads_total", "Reads of mapped keys, by what answered them.",
               {{"from", from}}, reads);
  };
  add_reads("memory", counters.near_hits);
  add_reads("redis", counters.hits);
  add_reads("database", counters.misses);
  scrape.Add("gateway_fills_total", "Rows loaded and offered to Redis.", {}, counters.fills.load());
  if (!rejections.enabled()) return;
  const gateway::Backlog::Progress backlog = gateway.backlog();
  scrape.Add("write_behind_depth", "Queued writes that are not yet in the database.", {},
             backlog.queued - backlog.committed);
  scrape.Add("write_behind_stalled", "1 while the database takes no queued write.", {},
             backlog.stall.has_value());
  scrape.Add("write_behind_rejected", "Writes that the database refused, counted up to 1000.", {},
             rejections.count());
}

}  // namespace

Routes MetricsRoutes(const Served& served, std::shared_ptr<const Rejections> rejections) {
  const auto metrics = [=](const Request&) {
    Scrape scrape;
    scrape.Add("build_info", "Always 1.",
               {{"name", served.deployment.config().name}, {"version", FRESHET_VERSION}}, 1);
    for (const PipelineStatus& status : served.Pipelines()) AddPipeline(status, scrape);
    if (served.gateway != nullptr) AddGateway(*served.gateway, *rejections, scrape);
    return Reply{.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = scrape.Text()};
  };
  return {{"GET", "/metrics", {}, metrics}};
}

}  // namespace freshet::http
