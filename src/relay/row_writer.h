#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "debezium/decoder.h"
#include "pipeline/net.h"
#include "sinks/sink.h"

namespace freshet::relay {

// Turns one table's events into a sink's writes, with no database to ask. Throws kCorrupt for an
// event that lacks a value which an entry needs.
//
// A view whose rows are told apart by the record's key is given only the last change of each.
// Any other is given them all, since records may come twice: a to b, a to b again and b to c must
// not be taken for a to c by a sink that holds b.
class RowWriter {
 public:
  // `plan` was bound to `layout`. Rows that it is given, and `arena`, must last until Flush().
  RowWriter(const Plan& plan, const debezium::Layout& layout, Sink& sink, Arena& arena);

  // Says which entries are written to. No events may be waiting.
  void Choose(const std::function<bool(const View&)>& wanted);

  // Any event but a truncate.
  void Add(const debezium::Decoded& decoded);
  // Makes the writes that are still owed. The sink must be committed before the next Add().
  void Flush();

 private:
  Cell* Narrow(Row row);
  void WriteChange(const View& view, const Event& event, bool tombstone);
  void Invalidate(const View& rule, const Event& event, bool tombstone);
  void Recall(const View& view);
  void Write(const View& view, Row row);
  void Erase(const View& view, Row row);

  const Plan& plan_;
  const TableSchema& table_;
  Sink& sink_;
  Arena& arena_;
  std::vector<uint32_t> sources_;  // For each of the plan's columns, the layout's.
  size_t given_columns_;
  bool same_columns_;
  Cell absent_;  // For a column that the layout lacks.
  std::vector<const View*> netted_;
  std::vector<const View*> others_;
  Net net_;
  bool has_holes_ = false;
  std::string key_;
};

}  // namespace freshet::relay
