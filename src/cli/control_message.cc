#include "cli/control_message.h"

#include "core/text.h"

// An answer is five words, each a list of words in turn: the outcome, the status, its tables, the
// counts of the report, and its examples. Readers ignore what is added at the end of a list.
namespace freshet::cli {
namespace {

using redis::DecodeWords;
using redis::EncodeWords;
using redis::Words;

std::string Digits(std::optional<uint64_t> number) { return number ? std::to_string(*number) : ""; }
uint64_t Count(const std::string& word) { return ParseNumber<uint64_t>(word).value_or(0); }

Words Fields(const std::string& word, size_t count) {
  Words fields = DecodeWords(word);
  fields.resize(count);
  return fields;
}

}  // namespace

Words Answer::Encode() const {
  Words tables;
  for (const TableStatus& table : status.tables) {
    tables.push_back(EncodeWords({table.table, table.state, Digits(table.rows_copied),
                                  Digits(table.rows_estimated), Digits(table.rebuilds)}));
  }
  return {
      Digits(static_cast<uint64_t>(outcome)),
      EncodeWords({status.state, status.position, Digits(status.lag_ms),
                   Digits(status.retained_log_bytes), Digits(status.changes),
                   status.error ? status.error->cause() : "",
                   status.error ? status.error->cure() : "", status.bypassed ? "bypassed" : ""}),
      EncodeWords(tables),
      EncodeWords({Digits(report.rows), Digits(report.missing), Digits(report.extra),
                   Digits(report.different)}),
      EncodeWords(report.examples)};
}

std::optional<Answer> Answer::Decode(const Words& words) {
  if (words.size() < 5 || Count(words[0]) > static_cast<uint64_t>(Outcome::kRefused)) {
    return std::nullopt;
  }
  const Words status = Fields(words[1], 8);
  const Words counts = Fields(words[3], 4);
  Answer answer{static_cast<Outcome>(Count(words[0])),
                {status[0], status[1], ParseNumber<uint64_t>(status[2]),
                 ParseNumber<uint64_t>(status[3]), Count(status[4])},
                {Count(counts[0]), Count(counts[1]), Count(counts[2]), Count(counts[3]),
                 DecodeWords(words[4])}};
  answer.status.bypassed = !status[7].empty();
  if (!status[5].empty())
    answer.status.error.emplace(ErrorKind::kUnavailable, status[5], status[6]);
  for (const std::string& word : DecodeWords(words[2])) {
    const Words table = Fields(word, 5);
    answer.status.tables.push_back(
        {table[0], table[1], Count(table[2]), Count(table[3]), Count(table[4])});
  }
  return answer;
}

}  // namespace freshet::cli
