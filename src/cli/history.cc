#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <thread>

#include "cli/commands.h"
#include "core/log.h"
#include "core/text.h"
#include "sinks/history/erase.h"
#include "sinks/history/reader.h"
#include "sinks/history/row_json.h"
#include "sinks/history/text.h"

namespace freshet::cli {
namespace {

// The columns that an update changed, each with its old and its new value.
std::string DescribeUpdate(const history::Record& record) {
  std::vector<std::string> changes;
  history::Members from(record.before);
  for (history::Members member(record.after); member.Next();) {
    const std::string_view old = history::FindMember(record.before, member.name(), from);
    if (old == member.value()) continue;
    changes.push_back(fmt::format("{}: {} -> {}", member.name().substr(1, member.name().size() - 2),
                                  old.empty() ? "?" : old, member.value()));
  }
  return changes.empty() ? "no column changed" : Join(changes, ", ");
}

void AppendEventLine(const history::Record& record, std::string& out) {
  std::string detail(record.after.empty() ? record.before : record.after);
  if (record.op == history::Operation::kUpdate) detail = DescribeUpdate(record);
  if (record.op == history::Operation::kGap) detail = record.reason;
  out += fmt::format("{}  {}  {:8}  {}", record.id, history::TimeText(record.time_us),
                     history::NameOf(record.op), record.table);
  if (record.has_key()) out.append(" ").append(record.key);
  if (!detail.empty()) out.append("  ").append(detail);
  if (!record.txn.empty()) out.append("  txn ").append(record.txn);
}

int PrintEvents(history::Reader& reader, const history::Selection& selection,
                const HistoryArguments& arguments) {
  constexpr size_t kPageBytes = size_t{256} << 10;
  constexpr std::chrono::milliseconds kPoll{50};
  std::optional<int64_t> after = 0;
  if (!arguments.after.empty()) {
    after = arguments.after == "now" ? reader.ReadExtent().last_id
                                     : ParseNumber<int64_t>(arguments.after);
  }
  if (!after || *after < 0) {
    throw Error(ErrorKind::kConfig, "--after is not an event's id", "give a number, or `now`");
  }
  std::string line;
  int64_t file = 0;
  for (uint64_t left = arguments.limit == 0 ? UINT64_MAX : arguments.limit; left > 0;) {
    // A page is printed after it is read, so that a stuck pipe holds nothing of the file.
    std::string page;
    const int64_t start = *after;
    const history::Extent extent = reader.Read(selection, {start}, [&](const auto& record) {
      line.clear();
      (arguments.json ? history::AppendJson : AppendEventLine)(record, line);
      page.append(history::TerminalSafe(line)).append("\n");
      after = record.id;
      return --left > 0 && page.size() < kPageBytes;
    });
    extent.Check({start, file});
    file = extent.file;
    if (std::fwrite(page.data(), 1, page.size(), stdout) != page.size() ||
        std::fflush(stdout) != 0) {
      return errno == EPIPE ? kExitOk : kExitFailed;
    }
    if (left == 0 || page.size() >= kPageBytes) continue;
    if (!arguments.follow) {
      if (line.empty() && selection.key) {
        fmt::print(stderr, "No event matches. The table's events show how its keys are spelled.\n");
      }
      break;
    }
    after = extent.last_id;
    std::this_thread::sleep_for(kPoll);
  }
  return kExitOk;
}

void PrintRowAsOf(history::Reader& reader, const history::Selection& row,
                  const HistoryArguments& arguments) {
  const int64_t time_us = history::ParseTime(arguments.as_of);
  const history::RowState state = reader.AsOf(row.table, *row.key, time_us);
  if (!state.doubt.empty()) log::Warning("this is not certain: {}", state.doubt);
  std::string text = state.row.empty() ? "no such row" : state.row;
  if (arguments.json) text = history::RowStateJson(row, time_us, state);
  fmt::print("{}\n", history::TerminalSafe(text));
}

void PrintStatistics(const history::Statistics& statistics) {
  size_t width = std::string_view("table").size();
  for (const auto& counts : statistics.tables) width = std::max(width, counts.table.size());
  const auto print_row = [&](std::string_view first, const auto& cells) {
    fmt::print("{:{}}", history::TerminalSafe(first), width);
    for (const auto& cell : cells) fmt::print(" {:>10}", cell);
    fmt::print("\n");
  };
  print_row("table", history::kOperationNames);
  for (const auto& counts : statistics.tables) print_row(counts.table, counts.events);
  fmt::print("\n{} events; {} transactions\n", statistics.Events(), statistics.Transactions());
  if (statistics.sizes.empty()) return;
  fmt::print("rows per transaction: min {}, median {}, max {}; {:.1f}% multi-row\ndeciles:",
             statistics.Decile(0), statistics.Decile(5), statistics.Decile(10),
             100 * statistics.MultiRowShare());
  for (int tenths = 1; tenths < 10; ++tenths) fmt::print(" {}", statistics.Decile(tenths));
  fmt::print("\n");
}

void ForgetRow(const Config& config, const history::Selection& row) {
  const history::Forgotten forgotten =
      history::Forget(history::PathOf(config), row.table, *row.key);
  fmt::print("forgot {} event{}\n", forgotten.events, forgotten.events == 1 ? "" : "s");
  for (const std::string& key : forgotten.other_keys) {
    fmt::print("the row also had the key {}, whose events stay\n", history::TerminalSafe(key));
  }
}

// A flag that would be ignored is refused: with --forget, it would seem to narrow what is erased.
void CheckHistoryArguments(const HistoryArguments& given) {
  const auto require = [](bool met, const char* cause, const char* cure) {
    if (!met) throw Error(ErrorKind::kConfig, cause, cure);
  };
  const bool as_of = !given.as_of.empty();
  const bool lists = given.follow || given.limit != 0 ||
                     !(given.op + given.txn + given.since + given.until + given.after).empty();
  require(std::ranges::count(std::array{as_of, given.stats, given.forget, lists}, true) <= 1,
          "--as-of, --stats and --forget go with neither each other, --follow nor a filter",
          "leave one out");
  require(!given.key.empty() || !(as_of || given.forget), "--as-of and --forget are for one row",
          "give its TABLE and KEY");
  require(given.key.empty() || !given.stats, "--stats is for a table or for all",
          "leave out the KEY");
}

}  // namespace

int History(const Config& config, const HistoryArguments& arguments) {
  CheckHistoryArguments(arguments);
  const std::string path = history::PathOf(config);
  if (!history::OpenExisting(path)) {
    if (!config.history) {
      throw Error(ErrorKind::kConfig, "this config has no history",
                  "add `history: {tables: [...]}` to it");
    }
    if (!arguments.follow) {
      throw Error(ErrorKind::kUnavailable, fmt::format("there is no history at {}", path),
                  "start `freshet run`, or run this where its `data_dir` is");
    }
  }
  history::Reader reader(path, config.tables);
  const history::Selection selection = history::ParseSelection(
      {arguments.table, arguments.key.empty() ? std::nullopt : std::optional(arguments.key),
       arguments.op, arguments.txn, arguments.since, arguments.until},
      config, reader);
  if (arguments.forget) {
    ForgetRow(config, selection);
  } else if (!arguments.as_of.empty()) {
    PrintRowAsOf(reader, selection, arguments);
  } else if (!arguments.stats) {
    return PrintEvents(reader, selection, arguments);
  } else if (arguments.json) {
    const std::string json = history::StatisticsJson(reader.Summarize(selection.table));
    fmt::print("{}\n", history::TerminalSafe(json));
  } else {
    PrintStatistics(reader.Summarize(selection.table));
  }
  return kExitOk;
}

}  // namespace freshet::cli
