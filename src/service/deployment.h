#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "config/config.h"
#include "core/source.h"
#include "pipeline/flow.h"

namespace freshet {

class ControlServer;

// A flow for each sink of one config, and what answers commands for them. Thread-safe.
class Deployment {
 public:
  // Nothing runs until Start().
  explicit Deployment(Config config);
  ~Deployment();
  Deployment(const Deployment&) = delete;
  Deployment& operator=(const Deployment&) = delete;

  void Start();

  const Config& config() const { return config_; }
  const std::vector<std::unique_ptr<Flow>>& flows() const { return flows_; }
  Flow* Find(SinkKind sink) const;  // Null if the config has no such sink.
  // For reads and writes of the database. Null unless the config has one, and a sink.
  Source* source() const { return sources_.empty() ? nullptr : sources_.front().get(); }

  // What a gateway is made with. Without a database it maps no key, and only passes commands on.
  const Config& gateway_config() const { return gateway_config_; }
  Source& gateway_source() const;

  // As this process sees them, in the order of flows().
  std::vector<PipelineStatus> Status() const;

  // The first mistake that kept a flow from ever starting.
  std::optional<Error> refusal() const;

 private:
  Config config_;
  Config gateway_config_;
  mutable std::mutex mutex_;
  std::optional<Error> refusal_;
  std::vector<std::unique_ptr<Source>> sources_;
  std::vector<std::unique_ptr<Flow>> flows_;
  std::unique_ptr<ControlServer> control_;
};

}  // namespace freshet
