#include "sinks/history/text.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "views/json.h"

namespace freshet::history {
namespace {

uint32_t ParseOperations(std::string_view text) {
  uint32_t ops = 0;
  for (const std::string_view word : Split(text, ',')) {
    const auto* const found = std::ranges::find(kOperationNames, Lower(Trim(word)));
    if (found == kOperationNames.end()) {
      throw Error(ErrorKind::kConfig, fmt::format("`{}` is not an operation", Printable(word)),
                  "give snapshot, insert, update, delete, truncate or gap, or several with commas");
    }
    ops |= 1U << (found - kOperationNames.begin());
  }
  return ops;
}

void CheckTable(const std::string& table, const Config& config, Reader& reader) {
  std::vector<std::string> names;
  for (const SinkSection& section : config.sections) {
    if (section.kind != SinkKind::kHistory) continue;
    for (const KeyEntry& entry : section.entries) names.push_back(entry.table.text);
  }
  const auto named = [&](const std::string& name) { return name == table || name == "*"; };
  if (std::ranges::any_of(names, named) || reader.HasTable(table)) return;
  throw Error(ErrorKind::kConfig, fmt::format("the history has no table `{}`", Printable(table)),
              names.empty() ? "add it to `history.tables`"
                            : fmt::format("did you mean `{}`? Otherwise add it to `history.tables`",
                                          Nearest(table, names)));
}

void AppendText(std::string_view name, std::string_view text, bool present, std::string& out) {
  out += name;
  if (present) {
    json::AppendString(text, out);
  } else {
    out += "null";
  }
}

std::string_view OrJsonNull(std::string_view json) { return json.empty() ? "null" : json; }

std::string TimeJson(int64_t time_us) {
  return time_us == kLatest || time_us == kEarliest ? "null" : json::Quoted(TimeText(time_us));
}

}  // namespace

Selection ParseSelection(const SelectionText& text, const Config& config, Reader& reader) {
  if (text.key && text.table.empty()) {
    throw Error(ErrorKind::kConfig, "a key needs its table", "name the table too");
  }
  if (!text.table.empty()) CheckTable(text.table, config, reader);
  Selection selection{.table = text.table, .key = text.key, .txn = text.txn};
  if (!text.op.empty()) selection.ops = ParseOperations(text.op);
  if (!text.since.empty()) selection.since_us = ParseTime(text.since);
  if (!text.until.empty()) selection.until_us = ParseTime(text.until);
  return selection;
}

void AppendJson(const Record& record, std::string& out) {
  out.append(R"({"id":)").append(std::to_string(record.id));
  AppendText(R"(,"table":)", record.table, true, out);
  AppendText(R"(,"key":)", record.key, record.has_key(), out);
  if (record.moved) AppendText(R"(,"old_key":)", record.old_key, true, out);
  AppendText(R"(,"op":)", NameOf(record.op), true, out);
  AppendText(R"(,"txn":)", record.txn, !record.txn.empty(), out);
  out += R"(,"time":")";
  AppendTime(record.time_us, out);
  out.append(R"(","before":)").append(OrJsonNull(record.before));
  out.append(R"(,"after":)").append(OrJsonNull(record.after));
  if (record.op == Operation::kGap) AppendText(R"(,"reason":)", record.reason, true, out);
  out += '}';
}

std::string RowStateJson(const Selection& row, int64_t time_us, const RowState& state) {
  return fmt::format(
      R"({{"table":{},"key":{},"as_of":{},"row":{},"event":{},"certain":{},"doubt":{}}})",
      json::Quoted(row.table), json::Quoted(*row.key), TimeJson(time_us), OrJsonNull(state.row),
      state.event == 0 ? "null" : std::to_string(state.event), state.doubt.empty(),
      state.doubt.empty() ? "null" : json::Quoted(state.doubt));
}

std::string StatisticsJson(const Statistics& statistics) {
  std::vector<std::string> tables;
  for (const TableCounts& counts : statistics.tables) {
    std::string& table = tables.emplace_back(R"({"table":)" + json::Quoted(counts.table));
    for (size_t op = 0; op < kOperationNames.size(); ++op) {
      table += fmt::format(R"(,"{}":{})", kOperationNames.at(op), counts.events.at(op));
    }
    table += '}';
  }
  std::vector<std::string> deciles;
  for (int tenths = 1; tenths < 10; ++tenths) {
    deciles.push_back(std::to_string(statistics.Decile(tenths)));
  }
  std::vector<std::string> histogram;
  histogram.reserve(statistics.sizes.size());
  for (const auto& [rows, transactions] : statistics.sizes) {
    histogram.push_back(fmt::format(R"({{"rows":{},"transactions":{}}})", rows, transactions));
  }
  return fmt::format(R"({{"events":{},"last_id":{},"first_time":{},"last_time":{},"tables":[{}],)"
                     R"("transactions":{{"count":{},"min":{},"median":{},"max":{},"deciles":[{}],)"
                     R"("multi_row_share":{},"histogram":[{}]}}}})",
                     statistics.Events(), statistics.last_id, TimeJson(statistics.first_time_us),
                     TimeJson(statistics.last_time_us), Join(tables, ","),
                     statistics.Transactions(), statistics.Decile(0), statistics.Decile(5),
                     statistics.Decile(10), Join(deciles, ","), statistics.MultiRowShare(),
                     Join(histogram, ","));
}

}  // namespace freshet::history
