#include "gateway/writes/admin.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "gateway/writes/journal.h"
#include "gateway/writes/queue_stream.h"
#include "gateway/writes/replayer.h"
#include "gateway/writes/write_behind.h"

namespace freshet::gateway {

std::vector<Error> CheckQueue(const Config& config) {
  return WritesBehind(config) ? QueueStream(config).Dangers() : std::vector<Error>();
}

std::vector<Error> CheckWriteGrants(const Config& config, const Plan& plan, Source& source) {
  std::vector<Error> problems;
  std::unique_ptr<Writer> writer;
  for (size_t table = 0; table < plan.tables.size(); ++table) {
    const TableSchema& schema = *plan.tables[table];
    std::set<uint32_t> columns;
    bool deletes = false;
    for (const uint32_t id : plan.uses[table].views) {
      const View& view = plan.views[id];
      if (view.entry.write == WriteMode::kNone) continue;
      std::ranges::copy_if(view.inputs, std::inserter(columns, columns.end()),
                           [&](uint32_t column) { return !schema.columns[column].generated; });
      deletes |= view.entry.delete_row;
    }
    if (columns.empty()) continue;
    if (!writer) writer = source.OpenWriter();
    std::ranges::move(writer->CheckWritable(schema, {columns.begin(), columns.end()}, deletes),
                      std::back_inserter(problems));
  }
  if (!writer || !WritesBehind(config)) return problems;
  const Journal journal(config);
  for (const OwnTable& table : journal.tables()) {
    for (const Error& problem : writer->CheckOwn(table)) {
      if (std::ranges::count(problems, problem.cure(), &Error::cure) == 0)
        problems.push_back(problem);
    }
  }
  return problems;
}

void DrainQueue(const Config& config, Source& source) {
  QueueStream stream(config);
  Replayer replayer(config, source);
  for (auto page = stream.Read(); !page.empty(); page = stream.Read()) {
    // One at a time: an entry that Redis has twice must meet the offset that its twin left.
    for (const QueueEntryPtr& entry : page) replayer.Apply({&entry, 1});
  }
  if (replayer.Rejections("", 1).empty()) return;
  throw Error(ErrorKind::kRejected, "there are rejected write-behind writes, which would be lost",
              "see `freshet rejected`, run it with --retry or --drop, and then uninstall");
}

std::vector<std::string> InstalledJournal(const Config& config, Source& source, bool remove) {
  const std::unique_ptr<Writer> writer = source.OpenWriter();
  const Journal journal(config);
  std::vector<std::string> things;
  for (const OwnTable& table : journal.tables()) {
    if (!writer->Exists(table)) continue;
    things.push_back("table " + table.name);
    if (remove) writer->Drop(table);
  }
  return things;
}

}  // namespace freshet::gateway
