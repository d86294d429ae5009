#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/config.h"
#include "sinks/history/reader.h"
#include "sinks/history/record.h"

// What `freshet history` and the HTTP routes take and give. Mistakes are thrown as kConfig.
namespace freshet::history {

// A key that is empty, is not UTF-8, holds a zero byte or starts with `\x` becomes `\x` and its
// bytes in hexadecimal, so that every key can be typed, and read as text.
void MakeKeyText(std::string& key);

// Such as 2027-01-02T11:53:01.000000Z.
std::string TimeText(int64_t time_us);
void AppendTime(int64_t time_us, std::string& out);
// ISO 8601, in UTC unless it has an offset; `now`; or an age, such as 15m.
int64_t ParseTime(std::string_view text);

// As typed; empty where left out.
struct SelectionText {
  std::string table;
  std::optional<std::string> key;
  std::string op;
  std::string txn;
  std::string since;
  std::string until;
};

// The table must be one that the config names, or that the file has.
Selection ParseSelection(const SelectionText& text, const Config& config, Reader& reader);

void AppendJson(const Record& record, std::string& out);
std::string RowStateJson(const Selection& row, int64_t time_us, const RowState& state);
std::string StatisticsJson(const Statistics& statistics);

// With \uXXXX for each character that could steer a terminal or reorder its line, so JSON stays
// the same JSON. Bytes that are not UTF-8 become U+FFFD.
std::string TerminalSafe(std::string_view text);

}  // namespace freshet::history
