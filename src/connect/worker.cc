#include "connect/worker.h"

#include <fmt/core.h>

#include <set>
#include <utility>

#include "core/log.h"
#include "core/text.h"
#include "service/wiring.h"

namespace freshet::connect {
namespace {

constexpr size_t kMostConnectors = 100;

Error Invalid(const Problems& problems) {
  std::string cause =
      fmt::format("Connector configuration is invalid and contains the following {} error(s):",
                  problems.size());
  for (const auto& [property, problem] : problems) {
    cause += fmt::format("\n{}: {}", problem.cause(), problem.cure());
  }
  return {ErrorKind::kConfig, cause, "docs/connect.md lists the properties"};
}

const std::string& NamedBrokers(const Translation& translation) {
  return translation.brokers.empty() ? translation.history_brokers : translation.brokers;
}

}  // namespace

Description Worker::Connector::Describe() const {
  Description description{definition, translation.plugin, {.state = "paused"}};
  PipelineStatus& status = description.status;
  if (deployment) status = deployment->Status().front();
  if (const std::optional<Error> error = deployment ? deployment->refusal() : failure) {
    status.state = "stopped";
    status.error = error;
  }
  return description;
}

Worker::Worker(const Config& config) : store_(config) {
  if (config.kafka_source) own_kafka_ = config.kafka_source->connection;
  if (config.kafka) own_kafka_ = config.kafka->connection;
  // They may suit only a producer, or only a consumer.
  if (own_kafka_) own_kafka_->properties.clear();
}

// All are told first, so that they stop side by side.
Worker::~Worker() {
  for (const auto& [name, connector] : connectors_) {
    if (connector.deployment) connector.deployment->flows().front()->exchange().Stop();
  }
}

void Worker::Start() {
  for (const Definition& definition : store_.Load()) {
    Connector connector{definition, Translate(definition)};
    const std::scoped_lock lock(mutex_);
    connectors_[definition.name] = std::move(connector);
  }
  for (auto& [name, connector] : connectors_) Launch(connector);
  ShareLoans();
}

std::optional<Description> Worker::Find(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = connectors_.find(name);
  if (found == connectors_.end()) return std::nullopt;
  return found->second.Describe();
}

std::vector<Description> Worker::All() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Description> all;
  all.reserve(connectors_.size());
  for (const auto& [name, connector] : connectors_) all.push_back(connector.Describe());
  return all;
}

void Worker::Put(Definition definition) {
  definition.settings.try_emplace("name", definition.name);
  Connector next{definition, Translate(definition)};
  if (!next.translation.problems.empty()) throw Invalid(next.translation.problems);
  const auto old = connectors_.find(definition.name);
  if (old == connectors_.end() && connectors_.size() >= kMostConnectors) {
    throw Error(ErrorKind::kConfig, "a process runs at most 100 connectors",
                "delete one, or post this to another process");
  }
  if (old != connectors_.end() && old->second.definition == definition) return;
  if (old != connectors_.end() && old->second.translation.prefix == next.translation.prefix) {
    next.definition.borrowed_database = old->second.definition.borrowed_database;
  }
  next.definition = WithLoans(next);
  store_.Save(next.definition);
  if (old != connectors_.end()) Halt(old->second);
  {
    const std::scoped_lock lock(mutex_);
    connectors_[definition.name] = std::move(next);
  }
  Restart(definition.name);
  ShareLoans();
}

void Worker::Restart(const std::string& name) {
  Halt(connectors_.at(name));
  Launch(connectors_.at(name));
}

void Worker::Remove(const std::string& name) {
  store_.Remove(name);
  Halt(connectors_.at(name));
  const std::scoped_lock lock(mutex_);
  connectors_.erase(name);
}

void Worker::Forget(const std::string& name) {
  const Config config = ConfigOf(connectors_.at(name)).For(SinkKind::kKafka);
  OpenSink(config)->Installed(true);
  MakeSource(config)->Connect()->Installed(true);
}

// The process's login is never sent to brokers that a request names.
std::optional<KafkaConnection> Worker::KafkaOf(const Connector& connector) const {
  if (own_kafka_ && connector.translation.brokers.empty()) return own_kafka_;
  const std::string& named = NamedBrokers(connector.translation);
  const std::string& brokers = named.empty() ? connector.definition.borrowed_brokers : named;
  if (brokers.empty()) return std::nullopt;
  return KafkaConnection{.endpoint = ParseKafkaBrokers(brokers)};
}

Config Worker::ConfigOf(const Connector& connector) const {
  const Translation& translation = connector.translation;
  if (!translation.problems.empty()) throw Invalid(translation.problems);
  if (const auto kafka = KafkaOf(connector)) {
    return translation.With(*kafka, connector.definition.borrowed_database);
  }
  throw Error(ErrorKind::kConfig, "nothing says where Kafka is",
              fmt::format("add `{}.override.bootstrap.servers`, or post a connector that names "
                          "the brokers",
                          translation.plugin->is_source ? "producer" : "consumer"));
}

// Those of the connectors with the same topics; or else those that it has, or that all agree on.
std::string Worker::BrokersToBorrow(const Connector& borrower) const {
  if (own_kafka_ || !NamedBrokers(borrower.translation).empty()) return "";
  std::set<std::string> all;
  for (const auto& [name, other] : connectors_) {
    const std::string& brokers = NamedBrokers(other.translation);
    if (brokers.empty()) continue;
    if (other.translation.prefix == borrower.translation.prefix) return brokers;
    all.insert(brokers);
  }
  const std::string& held = borrower.definition.borrowed_brokers;
  return held.empty() && all.size() == 1 ? *all.begin() : held;
}

// A flat record does not say which database it is from, and each has its own way to write values.
std::string Worker::DatabaseToBorrow(const Connector& borrower) const {
  const Translation& own = borrower.translation;
  if (!own.problems.empty() || own.plugin->is_source) return "";
  for (const auto& [name, other] : connectors_) {
    const Translation& lender = other.translation;
    if (lender.problems.empty() && lender.plugin->is_source && lender.prefix == own.prefix) {
      return std::string(lender.plugin->scheme);
    }
  }
  return borrower.definition.borrowed_database;
}

Definition Worker::WithLoans(const Connector& borrower) const {
  Definition definition = borrower.definition;
  definition.borrowed_brokers = BrokersToBorrow(borrower);
  definition.borrowed_database = DatabaseToBorrow(borrower);
  return definition;
}

void Worker::ShareLoans() {
  for (auto& [name, connector] : connectors_) {
    Definition definition = WithLoans(connector);
    if (definition == connector.definition) continue;
    store_.Save(definition);
    {
      const std::scoped_lock lock(mutex_);
      connector.definition = std::move(definition);
    }
    Restart(name);
  }
}

void Worker::Halt(Connector& connector) {
  std::unique_ptr<Deployment> deployment;  // Ends after the lock is let go.
  const std::scoped_lock lock(mutex_);
  deployment = std::move(connector.deployment);
  connector.failure.reset();
}

void Worker::Launch(Connector& connector) {
  if (connector.definition.target != Target::kRunning) return;
  try {
    auto deployment = std::make_unique<Deployment>(ConfigOf(connector));
    deployment->Start();
    const std::scoped_lock lock(mutex_);
    connector.deployment = std::move(deployment);
  } catch (const Error& error) {
    log::Failure("the connector {} cannot start: {}", Printable(connector.definition.name),
                 error.Describe());
    const std::scoped_lock lock(mutex_);
    connector.failure = error;
  }
}

}  // namespace freshet::connect
