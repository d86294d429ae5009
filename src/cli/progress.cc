#include "cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "core/log.h"

namespace freshet::cli {
namespace {

constexpr size_t kBarWidth = 16;
constexpr std::chrono::milliseconds kRedrawInterval{100};

}  // namespace

std::string Grouped(uint64_t number) {
  std::string text = std::to_string(number);
  for (size_t at = text.size(); at > 3; at -= 3) text.insert(at - 3, ",");
  return text;
}

std::string AboutRows(uint64_t estimate) {
  if (estimate == 0) return "an unknown number of rows";
  return fmt::format("about {} row{}", Grouped(estimate), estimate == 1 ? "" : "s");
}

void ProgressBar::Show(const std::string& label, uint64_t done, uint64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (now - drawn_ < kRedrawInterval || isatty(STDERR_FILENO) == 0) return;
  if (!shown_ || done < last_done_) {
    started_ = now;
    first_done_ = done;
  }
  shown_ = true;
  drawn_ = now;
  last_done_ = done;

  const size_t filled = total > done ? done * kBarWidth / total : kBarWidth - 1;
  std::string line = fmt::format("{:.14} [{}{}] {} rows", label, std::string(filled, '#'),
                                 std::string(kBarWidth - filled, '.'), Grouped(done));
  if (done > first_done_) {
    const double rate = static_cast<double>(done - first_done_) /
                        std::chrono::duration<double>(now - started_).count();
    line += fmt::format(", {}/s", Grouped(static_cast<uint64_t>(rate)));
    if (total > done) {
      const auto left = static_cast<uint64_t>(static_cast<double>(total - done) / rate);
      line += fmt::format(", {}:{:02} left", left / 60, left % 60);
    }
  }
  log::SetFooter(line);
}

void ProgressBar::Show(const PipelineStatus& status) {
  std::string label;
  uint64_t done = 0;
  uint64_t total = 0;
  for (const TableStatus& table : status.tables) {
    const bool copying = table.state == "copying";
    if (label.empty() && (copying || table.state == "sweeping")) label = table.table;
    done += table.rows_copied;
    total += copying ? std::max(table.rows_copied, table.rows_estimated) : table.rows_copied;
  }
  if (label.empty()) {
    Clear();
  } else {
    Show(label, done, total);
  }
}

void ProgressBar::Show(const std::vector<PipelineStatus>& pipelines) {
  PipelineStatus all;
  for (const PipelineStatus& status : pipelines) {
    if (status.state != "backfilling") continue;
    all.state = status.state;
    all.tables.insert(all.tables.end(), status.tables.begin(), status.tables.end());
  }
  Show(all);
}

void ProgressBar::Clear() {
  if (shown_) log::SetFooter("");
  shown_ = false;
}

}  // namespace freshet::cli
