#pragma once

#include <string>

#include "debezium/encoder.h"
#include "sinks/kafka/layout.h"
#include "sinks/kafka/producer.h"

namespace freshet::kafka {

// Sends one table's events as the records that Debezium makes of them.
class TableWriter {
 public:
  // Where records are put together. The tables share it, so that it stays small and in the cache.
  struct Scratch {
    std::string key;
    std::string value;
    std::string header;
  };

  // All must outlive it.
  TableWriter(const Layout& layout, const View& feed, Producer& producer, Scratch& scratch);

  Outlet& outlet() const { return outlet_; }

  void Write(const Event& event);  // Of a row.
  // To each partition, since each holds rows that it removes.
  void WriteTruncate(const Event& event, int32_t partitions);

 private:
  void WriteRow(const Event& event, const char* header, Row other_key);

  const KafkaConfig& config_;
  const ColumnIds& key_;
  Producer& producer_;
  Scratch& scratch_;
  debezium::Encoder encoder_;
  Outlet& outlet_;
};

}  // namespace freshet::kafka
