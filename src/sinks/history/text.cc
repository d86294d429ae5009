#include "sinks/history/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>

#include "config/units.h"
#include "core/text.h"
#include "core/time.h"
#include "views/json.h"

namespace freshet::history {
namespace {

constexpr int64_t kMinuteUs = 60'000'000;

void AppendDigits(int64_t number, size_t width, char next, std::string& out) {
  out.append(width, '0');
  for (size_t at = out.size(); width-- > 0 && number > 0; number /= 10) {
    out[--at] = static_cast<char>('0' + (number % 10));
  }
  out += next;
}

void AppendTime(int64_t time_us, std::string& out) {
  const std::chrono::sys_time<std::chrono::microseconds> time{std::chrono::microseconds(time_us)};
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  AppendDigits(static_cast<int>(date.year()), 4, '-', out);
  AppendDigits(static_cast<unsigned>(date.month()), 2, '-', out);
  AppendDigits(static_cast<unsigned>(date.day()), 2, 'T', out);
  AppendDigits(clock.hours().count(), 2, ':', out);
  AppendDigits(clock.minutes().count(), 2, ':', out);
  AppendDigits(clock.seconds().count(), 2, '.', out);
  AppendDigits(clock.subseconds().count(), 6, 'Z', out);
}

// Takes Z, +HH, +HHMM or +HH:MM off the end of a date and time. An unescaped plus in a URL arrives
// as a space.
std::optional<int64_t> TakeOffsetUs(std::string& text) {
  constexpr size_t kShortest = std::string_view("2027-01-02 11:53").size();
  const size_t start = text.find_first_of("Zz+- ", kShortest);
  if (start == text.npos) return 0;
  std::string offset(Trim(text.substr(start)));
  text.resize(start);
  if (offset == "Z" || offset == "z" || offset == "UTC") return 0;
  const int sign = offset.starts_with('-') ? -1 : 1;
  if (offset.starts_with('-') || offset.starts_with('+')) offset.erase(0, 1);
  std::erase(offset, ':');
  if (offset.size() == 2) offset += "00";
  const auto number = ParseNumber<uint16_t>(offset);
  if (offset.size() != 4 || !number || *number >= 2400 || *number % 100 >= 60) return std::nullopt;
  return sign * ((*number / 100 * 60) + (*number % 100)) * kMinuteUs;
}

std::optional<int64_t> ParseIsoUs(std::string text) {
  constexpr size_t kDate = std::string_view("2027-01-02").size();
  constexpr size_t kMicroseconds = std::string_view("2027-01-02 11:53:01.000000").size();
  if (text.size() > kDate && (text[kDate] == 'T' || text[kDate] == 't')) text[kDate] = ' ';
  const auto offset = TakeOffsetUs(text);
  if (std::ranges::count(text, ':') == 1) text += ":00";
  if (text.find_first_not_of("0123456789", kMicroseconds) == text.npos) {
    text.resize(std::min(text.size(), kMicroseconds));
  }
  const auto time = ParseInstantUs(text);
  return time && offset ? std::optional(*time - *offset) : std::nullopt;
}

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

// Takes one character from `text`. Nothing, and one byte, if it does not start with UTF-8.
std::optional<uint32_t> TakeCharacter(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  text.remove_prefix(1);
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size == 0) return lead;
  if (size == 1 || size > 4 || text.size() < size - 1) return std::nullopt;
  uint32_t code = lead & (0x7FU >> size);
  for (const char c : text.substr(0, size - 1)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >> 6U != 2) return std::nullopt;
    code = (code << 6U) | (byte & 0x3FU);
  }
  constexpr std::array<uint32_t, 3> kLeast{0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  if (code < kLeast.at(size - 2) || code > 0x10FFFF || surrogate) return std::nullopt;
  text.remove_prefix(size - 1);
  return code;
}

bool Steers(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || code == 0x61C || code == 0x200E ||
         code == 0x200F || (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

void MakeKeyText(std::string& key) {
  bool plain = !key.empty() && !key.starts_with("\\x");
  for (std::string_view rest = key; plain && !rest.empty();) {
    plain = TakeCharacter(rest).value_or(0) != 0;
  }
  if (!plain) key = "\\x" + Hex(key);
}

std::string TimeText(int64_t time_us) {
  std::string text;
  AppendTime(time_us, text);
  return text;
}

int64_t ParseTime(std::string_view text) {
  if (text == "now") return NowUs();
  if (const auto time = ParseIsoUs(std::string(Trim(text)))) return *time;
  try {
    const int64_t now = NowUs();
    return now - (std::min<int64_t>(ParseDuration(text).count(), now / 1000) * 1000);
  } catch (const Error&) {
    throw Error(ErrorKind::kConfig, fmt::format("`{}` is not a time", Printable(text)),
                "write one such as 2027-01-02T15:04:05Z, or an age such as 15m");
  }
}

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

std::string TerminalSafe(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const auto* const plain_end =
        std::ranges::find_if(text, [](char c) { return c < ' ' || c > '~'; });
    out.append(text.begin(), plain_end);
    text = {plain_end, text.end()};
    if (text.empty()) break;
    const auto code = TakeCharacter(text);
    if (code && !Steers(*code)) {
      out.append(plain_end, text.begin());
    } else {
      out += fmt::format("\\u{:04x}", code.value_or(0xFFFD));
    }
  }
  return out;
}

}  // namespace freshet::history
