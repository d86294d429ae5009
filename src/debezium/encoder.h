#pragma once

#include <memory>
#include <string>

#include "config/config.h"
#include "core/event.h"
#include "views/view.h"

// Events as Debezium's JSON records. docs/kafka.md lists what differs.
namespace freshet::debezium {

struct Format {
  std::string prefix;  // Debezium's topic.prefix.
  bool key_schemas = false;
  bool value_schemas = false;
};

// For one feed and one thread. `config` and `feed` must outlive it.
class Encoder {
 public:
  Encoder(const Config& config, const View& feed, Format format);

  // <prefix>.<database or schema>.<table>
  std::string topic() const;

  void AppendKey(Row row, std::string& out);
  // An update that changes the key is encoded as it is; Kafka's sink splits it first.
  void AppendValue(const Event& event, std::string& out);
};

}  // namespace freshet::debezium
