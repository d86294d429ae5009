#include "sinks/kafka/admin.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "core/backoff.h"
#include "core/text.h"
#include "kafka/offsets.h"

namespace freshet::kafka {
namespace {

using AdminOptionsPtr = Handle<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy>;
using NewTopicPtr = Handle<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy>;
using DeleteTopicPtr = Handle<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy>;
using ResourcePtr = Handle<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>;

constexpr int kAdminTimeoutMs = 3 * kTimeoutMs;

// Calls `send` with options and a queue, and returns the answer that comes on that queue.
template <typename Send>
EventPtr AskBrokers(const Client& client, std::string_view doing, Send send) {
  const AdminOptionsPtr options(rd_kafka_AdminOptions_new(client.get(), RD_KAFKA_ADMIN_OP_ANY));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), kAdminTimeoutMs, nullptr, 0);
  const QueuePtr queue(rd_kafka_queue_new(client.get()));
  send(options.get(), queue.get());
  EventPtr answer(rd_kafka_queue_poll(queue.get(), kAdminTimeoutMs + kTimeoutMs));
  client.Require(answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT, doing);
  return answer;
}

template <typename Owner>
auto PointersOf(const std::vector<Owner>& owners) {
  std::vector<typename Owner::pointer> pointers;
  pointers.reserve(owners.size());
  for (const Owner& owner : owners) pointers.push_back(owner.get());
  return pointers;
}

Backoff NewBackoff() { return {std::chrono::milliseconds(5), std::chrono::milliseconds(200)}; }

}  // namespace

bool HasShrunk(const Ends& reached, const Ends& ends) {
  for (size_t i = 0; i < reached.size(); ++i) {
    if (reached[i] > (i < ends.size() ? ends[i] : 0)) return true;
  }
  return false;
}

bool IsAnother(const Ends& reached, const Ends& ends) {
  return HasShrunk(reached, ends) || (!reached.empty() && ends.size() > reached.size());
}

// A broker that has just started may not know of them all, so no number is lowered.
void Admin::NoticeNewPartitions() {
  for (const auto& [topic, count] : client_.Topics(Client::Scope::kInUse)) {
    partitions_[topic] = std::max(Partitions(topic), count);
  }
}

void Admin::Refresh(const std::string& topic) {
  const TopicPtr handle(rd_kafka_topic_new(client_.get(), topic.c_str(), nullptr));
  const rd_kafka_metadata_t* answer = nullptr;
  client_.Require(rd_kafka_metadata(client_.get(), 0, handle.get(), &answer, kTimeoutMs),
                  "describe the topic " + topic);
  const Handle<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
  client_.Require(answer->topic_cnt == 1 ? answer->topics->err : RD_KAFKA_RESP_ERR__BAD_MSG,
                  "describe the topic " + topic);
  partitions_[topic] = answer->topics->partition_cnt;
}

int32_t Admin::Partitions(const std::string& topic) const {
  const auto found = partitions_.find(topic);
  return found == partitions_.end() ? 0 : found->second;
}

std::vector<Error> Admin::RequestCreation(const std::vector<TopicSpec>& topics,
                                          bool only_validate) {
  std::vector<NewTopicPtr> wanted;
  for (const TopicSpec& topic : topics) {
    if (Partitions(topic.name) > 0) continue;
    wanted.emplace_back(
        rd_kafka_NewTopic_new(topic.name.c_str(), topic.partitions, topic.replicas, nullptr, 0));
    for (const auto& [name, value] : topic.config) {
      rd_kafka_NewTopic_set_config(wanted.back().get(), name.c_str(), value.c_str());
    }
  }
  if (wanted.empty()) return {};
  const EventPtr answer = AskBrokers(client_, "make topics", [&](auto* options, auto* queue) {
    rd_kafka_AdminOptions_set_validate_only(options, only_validate ? 1 : 0, nullptr, 0);
    rd_kafka_CreateTopics(client_.get(), PointersOf(wanted).data(), wanted.size(), options, queue);
  });
  size_t count = 0;
  const auto* const results = rd_kafka_CreateTopics_result_topics(answer.get(), &count);
  std::vector<Error> problems;
  for (const rd_kafka_topic_result_t* result : std::span(results, count)) {
    const rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) {
      continue;
    }
    const Error failure =
        client_.Failure(code, fmt::format("make the topic {}", rd_kafka_topic_result_name(result)));
    const char* const detail = rd_kafka_topic_result_error_string(result);
    problems.emplace_back(failure.kind(),
                          failure.cause() + (detail != nullptr ? ": " + Printable(detail) : ""),
                          failure.cure());
  }
  return problems;
}

std::vector<Error> Admin::TryCreate(const std::vector<TopicSpec>& topics) {
  return RequestCreation(topics, true);
}

void Admin::Create(const std::vector<TopicSpec>& topics) {
  const std::vector<Error> problems = RequestCreation(topics, false);
  if (!problems.empty()) throw Error(problems.front());
  std::vector<std::string> made;
  for (const TopicSpec& topic : topics) {
    if (Partitions(topic.name) == 0) made.push_back(topic.name);
  }
  Backoff backoff = NewBackoff();
  for (const std::string& topic : made) {
    while (Partitions(topic) == 0) {
      if (!backoff.Pause()) {
        throw client_.Failure(RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART,
                              "find the new topic " + topic);
      }
      Refresh();
    }
  }
  EndsOf(made);  // Each partition then has a leader that knows of it.
}

void Admin::Delete(const std::string& topic) {
  const std::string doing = "delete the topic " + topic;
  const DeleteTopicPtr doomed(rd_kafka_DeleteTopic_new(topic.c_str()));
  const EventPtr answer = AskBrokers(client_, doing, [&](auto* options, auto* queue) {
    rd_kafka_DeleteTopics(client_.get(), std::array{doomed.get()}.data(), 1, options, queue);
  });
  size_t count = 0;
  const auto* const results = rd_kafka_DeleteTopics_result_topics(answer.get(), &count);
  for (const auto* result : std::span(results, count)) {
    client_.Require(rd_kafka_topic_result_error(result), doing);
  }
}

std::map<std::string, std::string> Admin::CleanupPolicies(const std::vector<std::string>& topics) {
  if (topics.empty()) return {};
  std::vector<ResourcePtr> wanted;
  wanted.reserve(topics.size());
  for (const std::string& topic : topics) {
    wanted.emplace_back(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
  }
  const EventPtr answer = AskBrokers(client_, "describe topics", [&](auto* options, auto* queue) {
    rd_kafka_DescribeConfigs(client_.get(), PointersOf(wanted).data(), wanted.size(), options,
                             queue);
  });
  std::map<std::string, std::string> policies;
  size_t count = 0;
  const auto* const resources = rd_kafka_DescribeConfigs_result_resources(answer.get(), &count);
  for (const rd_kafka_ConfigResource_t* resource : std::span(resources, count)) {
    const std::string topic = rd_kafka_ConfigResource_name(resource);
    client_.Require(rd_kafka_ConfigResource_error(resource), "describe the topic " + topic);
    size_t entry_count = 0;
    const auto* const entries = rd_kafka_ConfigResource_configs(resource, &entry_count);
    for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, entry_count)) {
      const char* const value = rd_kafka_ConfigEntry_value(entry);
      if (rd_kafka_ConfigEntry_name(entry) == std::string_view("cleanup.policy") &&
          value != nullptr) {
        policies[topic] = value;
      }
    }
  }
  return policies;
}

std::map<std::string, Ends> Admin::EndsOf(const std::vector<std::string>& topics) {
  for (Backoff backoff = NewBackoff();; Refresh()) {
    std::map<std::string, Ends> ends;
    Offsets offsets;
    for (const std::string& topic : topics) {
      ends[topic].resize(Partitions(topic));
      for (int32_t i = 0; i < Partitions(topic); ++i) offsets[{topic, i}] = RD_KAFKA_OFFSET_END;
    }
    // It would wait all of its time for the leader of a topic that has been deleted.
    if (std::optional<Error> failure = Resolve(client_, offsets, kTimeoutMs / 4)) {
      if (backoff.Pause()) continue;
      throw *std::move(failure);
    }
    for (const auto& [partition, end] : offsets)
      ends.at(partition.first).at(partition.second) = end;
    return ends;
  }
}

void Admin::AwaitEnds(const std::map<std::string, Ends>& wanted) {
  std::vector<std::string> topics;
  topics.reserve(wanted.size());
  for (const auto& [topic, ends] : wanted) topics.push_back(topic);
  for (Backoff backoff = NewBackoff();;) {
    const std::map<std::string, Ends> now = EndsOf(topics);
    std::erase_if(topics, [&](const std::string& topic) {
      return now.at(topic).empty() || !HasShrunk(wanted.at(topic), now.at(topic));
    });
    if (topics.empty()) return;
    if (!backoff.Pause()) {
      throw client_.Failure(RD_KAFKA_RESP_ERR__TIMED_OUT, "see the last commit on " + topics[0]);
    }
  }
}

}  // namespace freshet::kafka
