#include "config/history.h"

#include "config/reader.h"
#include "config/units.h"

namespace freshet::config {

void ReadHistory(Reader& reader, const Value& value) {
  const auto history = std::make_shared<HistoryConfig>();
  SinkSection section{.kind = SinkKind::kHistory};
  reader.ReadOptions(
      value, {{"tables", [&](const Value& v) { section.entries = ReadEventTables(reader, v); }},
              {"keep", [&](const Value& v) { history->keep = reader.Parsed(v, ParseDuration); }},
              {"backfill", [&](const Value& v) { section.backfill = reader.ReadBackfill(v); }}});
  if (section.entries.empty()) {
    reader.Fail(value, "`history` names no table",
                "add `tables: [orders]`, or `tables: \"*\"` for all");
  }
  reader.config().sections.push_back(std::move(section));
  reader.config().history = history;
}

}  // namespace freshet::config
