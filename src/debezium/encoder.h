#pragma once

#include <string>

#include "config/config.h"
#include "config/kafka.h"
#include "core/event.h"
#include "debezium/encoder_facts.h"
#include "debezium/encoder_row.h"
#include "views/view.h"

// Events as Debezium's JSON records. docs/kafka.md lists what differs.
namespace freshet::debezium {

// For one feed and one thread. `feed` must outlive it.
class Encoder {
 public:
  // Throws kConfig for `add_fields` that the records cannot have.
  Encoder(const Config& config, const View& feed, const RecordFormat& format);

  const std::string& topic() const { return topic_; }

  // Byte for byte as Debezium, since the bytes choose the partition.
  void AppendKey(Row row, std::string& out) const;
  // As in the headers `__debezium.oldkey` and `__debezium.newkey`.
  void AppendHeaderKey(Row row, std::string& out) const { key_.AppendForHeader(row, out); }

  // An update that changes the key is encoded as it is; Kafka's sink splits it first. The flat form
  // of a delete is its old row, and a truncate has none.
  void AppendValue(const Event& event, std::string& out);

 private:
  void DescribeEnvelope(const Config& config, const RecordFormat& format);
  void DescribeFlat(const Config& config, const RecordFormat& format);
  bool AppendEnvelopeRows(const Event& event, std::string& out) const;

  const TableSchema* table_;
  bool postgres_;
  bool flat_;
  std::string topic_;
  encoding::RowStruct key_;
  encoding::RowStruct value_;
  // What comes before the payload: nothing, without schemas.
  std::string key_head_;
  std::string value_head_;
  std::string lenient_value_head_;
  encoding::FactText value_tail_;  // All that follows the rows.
};

}  // namespace freshet::debezium
