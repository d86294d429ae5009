#include "service/control_message.h"

#include "core/text.h"

// An answer is five words, each a list of words in turn: the outcome, the status, its tables, the
// counts of the report, and its examples. Readers ignore what is added at the end of a list.
namespace freshet {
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

std::string EncodeCounts(const VerifyReport& report) {
  return EncodeWords({Digits(report.rows), Digits(report.missing), Digits(report.extra),
                      Digits(report.different)});
}

VerifyReport DecodeCounts(const std::string& word) {
  const Words counts = Fields(word, 4);
  return {Count(counts[0]), Count(counts[1]), Count(counts[2]), Count(counts[3])};
}

}  // namespace

std::string EncodeBackfill(const BackfillRequest& request) {
  if (request.lowest.empty() && request.highest.empty() && request.rows_per_second == 0) {
    return request.table;
  }
  return EncodeWords({request.table, EncodeWords(request.lowest), EncodeWords(request.highest),
                      Digits(request.rows_per_second)});
}

BackfillRequest DecodeBackfill(const std::string& argument) {
  const Words words = DecodeWords(argument);
  if (words.size() < 4) return {argument};
  return {words[0], DecodeWords(words[1]), DecodeWords(words[2]), Count(words[3])};
}

Words Answer::Encode() const {
  const std::optional<LastVerify>& last = status.last_verify;
  const std::string verified =
      last ? EncodeWords({EncodeCounts(last->report), std::to_string(last->time_us),
                          last->repaired ? "repaired" : ""})
           : "";
  Words tables;
  for (const TableStatus& table : status.tables) {
    tables.push_back(EncodeWords({table.table, table.state, Digits(table.rows_copied),
                                  Digits(table.rows_estimated), Digits(table.rebuilds)}));
  }
  return {Digits(static_cast<uint64_t>(outcome)),
          EncodeWords({status.state, status.position, Digits(status.lag_ms),
                       Digits(status.retained_log_bytes), Digits(status.changes),
                       status.error ? status.error->cause() : "",
                       status.error ? status.error->cure() : "", status.bypassed ? "bypassed" : "",
                       status.sink, leading ? "leading" : "", Digits(status.rejected),
                       Digits(status.gaps), status.last_gap, verified}),
          EncodeWords(tables), EncodeCounts(report), EncodeWords(report.examples)};
}

std::optional<Answer> Answer::Decode(const Words& words) {
  if (words.size() < 5 || Count(words[0]) > static_cast<uint64_t>(Outcome::kRefused)) {
    return std::nullopt;
  }
  const Words status = Fields(words[1], 14);
  Answer answer{static_cast<Outcome>(Count(words[0])),
                {status[0], status[1], ParseNumber<uint64_t>(status[2]),
                 ParseNumber<uint64_t>(status[3]), Count(status[4])},
                DecodeCounts(words[3]),
                !status[9].empty()};
  answer.report.examples = DecodeWords(words[4]);
  answer.status.sink = status[8].empty() ? "redis" : status[8];
  answer.status.rejected = Count(status[10]);
  answer.status.gaps = Count(status[11]);
  answer.status.last_gap = status[12];
  if (!status[13].empty()) {
    const Words last = Fields(status[13], 3);
    answer.status.last_verify = {DecodeCounts(last[0]), ParseNumber<int64_t>(last[1]).value_or(0),
                                 !last[2].empty()};
  }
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

}  // namespace freshet
