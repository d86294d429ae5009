#include "service/deployment.h"

#include <algorithm>

#include "core/log.h"
#include "core/text.h"
#include "pipeline/pipeline.h"
#include "relay/relay.h"
#include "service/control.h"
#include "service/wiring.h"

namespace freshet {
namespace {

// For a gateway that maps no key, and so never asks.
class NoSource final : public Source {
 public:
  std::unique_ptr<Database> Connect() override { throw NoDatabase(); }
  std::unique_ptr<Writer> OpenWriter() override { throw NoDatabase(); }
  std::unique_ptr<Lease> OpenLease() override { throw NoDatabase(); }
  std::unique_ptr<LogReader> OpenLog(const TableList& /*tables*/,
                                     const std::string& /*position*/) override {
    throw NoDatabase();
  }
};

}  // namespace

Deployment::Deployment(Config config) : config_(std::move(config)), gateway_config_(config_) {
  if (!config_.has_database()) {
    gateway_config_.keys.clear();
    gateway_config_.invalidate.clear();
  }
  const auto refused = [this](const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (!refusal_) refusal_ = error;
  };
  for (const SinkKind sink : config_.Sinks()) {
    Config own = config_.For(sink);
    if (config_.has_database()) {
      Source& source = *sources_.emplace_back(MakeSource(own));
      flows_.push_back(std::make_unique<Pipeline>(std::move(own), source, OpenSink, refused));
    } else {
      flows_.push_back(relay::MakeFlow(std::move(own), OpenSink, refused));
    }
  }
  if (!flows_.empty()) control_ = std::make_unique<ControlServer>(*this);
}

// All are told first, so that they stop side by side.
Deployment::~Deployment() {
  control_.reset();
  for (const auto& flow : flows_) flow->exchange().Stop();
}

void Deployment::Start() {
  std::vector<std::string> sinks;
  for (const SinkKind sink : config_.Sinks()) {
    sinks.emplace_back(sink == SinkKind::kRedis ? "Redis at " + config_.redis.Address()
                                                : std::string(NameOf(sink)));
  }
  if (sinks.empty()) return;
  log::Info("Freshet {}: {} from {}/{} to {}", FRESHET_VERSION, config_.name,
            config_.source.Address(), config_.source.database, Join(sinks, ", "));
  for (const auto& flow : flows_) flow->Start();
}

Flow* Deployment::Find(SinkKind sink) const {
  const auto found = std::ranges::find_if(
      flows_, [sink](const auto& flow) { return flow->config().sink == sink; });
  return found == flows_.end() ? nullptr : found->get();
}

Source& Deployment::gateway_source() const {
  static NoSource none;
  return sources_.empty() ? none : *sources_.front();
}

std::vector<PipelineStatus> Deployment::Status() const {
  std::vector<PipelineStatus> all;
  all.reserve(flows_.size());
  for (const auto& flow : flows_) all.push_back(flow->exchange().status());
  return all;
}

std::optional<Error> Deployment::refusal() const {
  const std::scoped_lock lock(mutex_);
  return refusal_;
}

}  // namespace freshet
