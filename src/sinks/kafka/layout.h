#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "config/kafka.h"
#include "sinks/kafka/admin.h"
#include "views/plan.h"

namespace freshet::kafka {

// The topics of one deployment, and how each is made.
struct Layout {
  explicit Layout(const Config& config);

  std::vector<TopicSpec> TablesOf(const Plan& plan) const;  // In the order of its feeds.

  // What stands in the way of writing `plan` to them. Changes nothing.
  std::vector<Error> Check(const Plan& plan, Admin& admin) const;

  const Config& config;
  const KafkaConfig& kafka;
  RecordFormat format;   // Always with a prefix.
  TopicSpec checkpoint;  // Its name is the transactional id too.
  TopicSpec gaps;
};

}  // namespace freshet::kafka
