#include "sinks/kafka/table_writer.h"

namespace freshet::kafka {

TableWriter::TableWriter(const Layout& layout, const View& feed, Producer& producer,
                         Scratch& scratch)
    : config_(layout.kafka),
      key_(feed.schema->key),
      producer_(producer),
      scratch_(scratch),
      encoder_(layout.config, feed, layout.format),
      outlet_(producer.Open(encoder_.topic())) {}

void TableWriter::Write(const Event& event) {
  if (event.Moves(key_)) {
    WriteRow(event.AsDelete(), "__debezium.newkey", event.after);
    WriteRow(event.AsInsert(), "__debezium.oldkey", event.before);
  } else {
    WriteRow(event, nullptr, nullptr);
  }
}

void TableWriter::WriteRow(const Event& event, const char* header, Row other_key) {
  const bool is_delete = event.op == EventOp::kDelete;
  const bool has_value =
      !is_delete || !config_.format.flat || config_.format.flat_deletes == FlatDeletes::kRewrite;
  if (!has_value && config_.format.flat_deletes == FlatDeletes::kDrop) return;
  scratch_.key.clear();
  encoder_.AppendKey(is_delete ? event.before : event.after, scratch_.key);
  Record record{.key = scratch_.key, .header = header};
  if (header != nullptr) {
    scratch_.header.clear();
    encoder_.AppendHeaderKey(other_key, scratch_.header);
    record.header_value = scratch_.header;
  }
  if (has_value) {
    scratch_.value.clear();
    encoder_.AppendValue(event, scratch_.value);
    record.value = scratch_.value;
    producer_.Send(outlet_, record);
  }
  if (is_delete && (config_.tombstones || !has_value)) {
    record.value.reset();
    producer_.Send(outlet_, record);
  }
}

void TableWriter::WriteTruncate(const Event& event, int32_t partitions) {
  scratch_.value.clear();
  encoder_.AppendValue(event, scratch_.value);
  for (int32_t partition = 0; partition < partitions; ++partition) {
    producer_.Send(outlet_, {.value = scratch_.value, .partition = partition});
  }
}

}  // namespace freshet::kafka
