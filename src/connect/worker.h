#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "connect/store.h"
#include "connect/translation.h"
#include "service/deployment.h"

namespace freshet::connect {

// A connector at one moment.
struct Description {
  Definition definition;
  const Plugin* plugin = nullptr;
  PipelineStatus status;  // Its `error` is set exactly when its task has failed.
};

// Runs a Deployment for each connector, and keeps the store in step. The const calls are for any
// thread, and never wait for a connector to stop; the others are for one thread at a time.
class Worker {
 public:
  explicit Worker(const Config& config);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  void Start();

  std::optional<Description> Find(const std::string& name) const;
  std::vector<Description> All() const;

  // Stores it, and starts it anew unless it is as it was. Throws kConfig with all of its mistakes.
  void Put(Definition definition);

  // `name` must be a connector's.
  void Restart(const std::string& name);
  void Remove(const std::string& name);
  // For a source that is not running: removes its checkpoint, and its slot if it has one.
  void Forget(const std::string& name);

 private:
  struct Connector {
    Definition definition;
    Translation translation;
    std::unique_ptr<Deployment> deployment;
    std::optional<Error> failure;  // Why it has no deployment, though it should run.

    Description Describe() const;
  };

  std::optional<KafkaConnection> KafkaOf(const Connector& connector) const;
  Config ConfigOf(const Connector& connector) const;
  std::string BrokersToBorrow(const Connector& borrower) const;
  std::string DatabaseToBorrow(const Connector& borrower) const;
  Definition WithLoans(const Connector& borrower) const;
  void ShareLoans();
  void Halt(Connector& connector);
  void Launch(Connector& connector);

  const Store store_;
  std::optional<KafkaConnection> own_kafka_;  // The process's config's.
  mutable std::mutex mutex_;                  // Held to change a connector, and by readers.
  std::map<std::string, Connector> connectors_;
};

}  // namespace freshet::connect
