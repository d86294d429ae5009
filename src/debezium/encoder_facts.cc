#include "debezium/encoder_facts.h"

#include <fmt/core.h>

#include <ctime>

#include "core/time.h"
#include "debezium/encoder_values.h"
#include "debezium/names.h"
#include "views/json.h"

namespace freshet::debezium::encoding {
namespace {

constexpr std::string_view kSnapshotNaming =
    R"(,"name":"io.debezium.data.Enum","version":1,"parameters":{"allowed":)"
    R"("true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"},)"
    R"("default":"false")";

FactField Constant(std::string name, std::string_view text, bool optional = false) {
  return {std::move(name), "string", optional, Fact::kConstant, json::Quoted(text)};
}

// Changes every few milliseconds, and costs a tenth of what the exact time does.
int64_t KernelTick() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

void SetInteger(std::string& text, uint64_t number) {
  text.clear();
  AppendInteger(static_cast<int64_t>(number), text);
}

void SetIntegerOrNull(std::string& text, uint64_t number) {
  SetInteger(text, number);
  if (number == 0) text = "null";
}

void SetString(std::string& text, std::string_view value) {
  text.clear();
  json::AppendString(value, text);
}

}  // namespace

std::string FactField::Schema() const {
  return fmt::format(R"({{"type":"{}","optional":{}{},"field":{}}})", type, optional,
                     fact == Fact::kSnapshot ? kSnapshotNaming : "", json::Quoted(name));
}

std::vector<FactField> SourceFields(const Config& config, const TableSchema& table,
                                    const std::string& prefix) {
  const bool postgres = config.is_postgres();
  std::vector<FactField> fields{
      Constant("version", "freshet-" FRESHET_VERSION),
      Constant("connector", postgres ? "postgresql" : "mysql"),
      Constant("name", prefix),
      {"ts_ms", "int64", false, Fact::kCommitMs},
      {"snapshot", "string", true, Fact::kSnapshot},
      Constant("db", postgres ? config.source.database : table.schema_name),
      {"sequence", "string", true, postgres ? Fact::kSequence : Fact::kConstant},
      {"ts_us", "int64", true, Fact::kCommitUs},
      {"ts_ns", "int64", true, Fact::kCommitNs}};
  if (postgres) {
    fields.insert(fields.end(), {Constant("schema", table.schema_name),
                                 Constant("table", table.bare_name),
                                 {"txId", "int64", true, Fact::kTransaction},
                                 {"lsn", "int64", true, Fact::kOffset},
                                 {"xmin", "int64"},
                                 {"origin", "string"},
                                 {"origin_lsn", "int64"}});
  } else {
    fields.insert(fields.end(), {Constant("table", table.bare_name, true),
                                 {"server_id", "int64", false, Fact::kServerId},
                                 {"gtid", "string", true, Fact::kTransaction},
                                 {"file", "string", false, Fact::kFile},
                                 {"pos", "int64", false, Fact::kOffset},
                                 {"row", "int32", false, Fact::kRow},
                                 {"thread", "int64", true, Fact::kThread},
                                 {"query", "string"}});
  }
  return fields;
}

std::vector<FactField> TransactionFields() {
  return {{"id", "string", false},
          {"total_order", "int64", false},
          {"data_collection_order", "int64", false}};
}

std::vector<FactField> EnvelopeFields() {
  return {{"op", "string", false, Fact::kOp},
          {"ts_ms", "int64", true, Fact::kNowMs},
          {"ts_us", "int64", true, Fact::kNowUs},
          {"ts_ns", "int64", true, Fact::kNowNs}};
}

void FactText::AddMembers(const std::vector<FactField>& fields) {
  for (const FactField& field : fields) {
    Add((&field == fields.data() ? "" : ",") + json::Quoted(field.name) + ":");
    if (field.fact == Fact::kConstant) {
      Add(field.constant);
    } else {
      parts_.back().fact = field.fact;
      parts_.emplace_back();
    }
  }
}

void FactText::Append(const Event& event, std::string& out) {
  if (parts_.size() > 1 && Refresh(event)) snapshot_.clear();
  if (event.op != EventOp::kSnapshot || event.origin != nullptr) {
    Render(event, out);
    return;
  }
  if (snapshot_.empty()) Render(event, snapshot_);
  out += snapshot_;
}

void FactText::Render(const Event& event, std::string& out) {
  for (const Part& part : parts_) {
    out += part.literal;
    if (part.fact == Fact::kRow) {
      AppendInteger(event.row, out);
    } else if (part.fact == Fact::kSequence && event.origin != nullptr) {
      out.append(Text(part.fact)).append(Text(Fact::kOffset)).append(R"(\"]")");
    } else {
      out += Text(part.fact);
    }
  }
}

bool FactText::Refresh(const Event& event) {
  static const Origin kNoOrigin;
  const Origin& origin = event.origin != nullptr ? *event.origin : kNoOrigin;
  const bool same_transaction =
      op_ && origin.commit_time_us == commit_time_us_ && origin.id == transaction_;
  const int64_t tick = KernelTick();
  const bool changed =
      !same_transaction || op_ != event.op || offset_ != event.offset || tick != tick_;
  if (op_ != event.op) {
    op_ = event.op;
    Text(Fact::kOp) = {'"', kOpLetters.at(static_cast<size_t>(event.op)), '"'};
    Text(Fact::kDeleted) = event.op == EventOp::kDelete ? R"("true")" : R"("false")";
    Text(Fact::kSnapshot) = event.op == EventOp::kSnapshot ? R"("true")" : R"("false")";
  }
  if (!same_transaction || event.offset != offset_) {
    offset_ = event.offset;
    SetInteger(Text(Fact::kOffset), offset_);
    if (postgres_ && event.origin == nullptr) Text(Fact::kOffset) = "null";
  }
  if (!same_transaction || tick != tick_) {
    tick_ = tick;
    const int64_t now_us = NowUs();
    SetTimes(Fact::kNowMs, now_us);
    SetTimes(Fact::kCommitMs, event.origin != nullptr ? origin.commit_time_us : now_us);
  }
  if (!same_transaction) SetTransaction(event, origin);
  return changed;
}

void FactText::SetTransaction(const Event& event, const Origin& origin) {
  commit_time_us_ = origin.commit_time_us;
  transaction_ = origin.id;
  if (origin.id.empty() || postgres_) {
    Text(Fact::kTransaction) = origin.id.empty() ? "null" : origin.id;
  } else {
    SetString(Text(Fact::kTransaction), origin.id);
  }
  if (!postgres_) {
    SetInteger(Text(Fact::kServerId), origin.server_id);
    SetIntegerOrNull(Text(Fact::kThread), origin.thread);
    SetString(Text(Fact::kFile), origin.file);
    return;
  }
  // A string that holds a JSON array of two strings: the last commit's LSN, and the event's.
  std::string& sequence = Text(Fact::kSequence);
  if (origin.previous_commit_lsn == 0) {
    sequence = event.origin == nullptr ? "null" : R"("[null,\")";
  } else {
    sequence = R"("[\")";
    AppendInteger(static_cast<int64_t>(origin.previous_commit_lsn), sequence);
    sequence += R"(\",\")";
  }
}

// Microseconds and nanoseconds follow milliseconds in Fact.
void FactText::SetTimes(Fact milliseconds, int64_t time_us) {
  const auto first = static_cast<size_t>(milliseconds);
  SetInteger(texts_.at(first), time_us / 1000);
  SetInteger(texts_.at(first + 1), time_us);
  SetInteger(texts_.at(first + 2), time_us * 1000);
}

}  // namespace freshet::debezium::encoding
