#include "sources/mysql/log_decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

[[noreturn]] void ThrowOtherHistory(const std::string& file) {
  ThrowLogLost(fmt::format(
      "{} is not the file that was read before: the log was reset or the database restored", file));
}

}  // namespace

LogDecoder::LogDecoder(Flavor flavor, FollowedTables& tables, ServerFacts& facts,
                       std::optional<Place> resume_at)
    : flavor_(flavor),
      tables_(&tables),
      facts_(&facts),
      resume_at_(std::move(resume_at)),
      group_{.transaction = Transaction(tables)} {}

bool LogDecoder::Feed(std::string_view& input) {
  if (returned_) StartGroup();
  while (const std::optional<Event> event = framer_.Next(input)) {
    if (event->nested) {
      if (!resume_at_) OnContent(*event);
    } else if (OnStreamEvent(*event)) {
      returned_ = true;
      break;
    }
  }
  return returned_;
}

void LogDecoder::StartGroup() {
  returned_ = false;
  state_ = State::kBetween;
  group_.gtid.number = 0;
  group_.ending = Group::Ending::kCommit;
  group_.has_ddl = group_.removes_code = group_.lacks_metadata = false;
  group_.transaction.Clear();
  mapped_.clear();
}

// This and the next three return whether the event ends a group.
bool LogDecoder::OnStreamEvent(const Event& event) {
  if (event.type == EventType::kRotate) {
    ByteReader reader(event.body);
    const uint64_t byte = reader.LittleEndian(8);
    next_file_ = {std::string(reader.rest()), LogOffset::Of(reader.rest(), byte)};
    rotated_ |= event.timestamp != 0;  // One that the server makes up has no time.
    return false;
  }
  if (event.type == EventType::kFormatDescription) return OnFormatDescription(event);
  if (place_.file.empty()) ThrowCorrupt("an event before the start of its file");
  if (resume_at_) return OnKnownEvent(event, *resume_at_);
  if (event.type == EventType::kHeartbeat) return OnHeartbeat(event);
  // A server that was asked by GTID leaves transactions out.
  if (const auto start = static_cast<uint32_t>(event.end_offset - event.size);
      state_ == State::kBetween && event.end_offset > event.size && start > place_.offset.byte) {
    JumpTo(start);
  }
  OnContent(event);
  MovePast(event);
  return state_ == State::kBetween || state_ == State::kEnded;
}

bool LogDecoder::OnFormatDescription(const Event& event) {
  if (next_file_.file.empty()) ThrowCorrupt("a file without a name");
  const uint64_t last_file = place_.offset.file_number;
  const bool cut_off = !std::exchange(rotated_, false) && last_file >= rotates_from_;
  if (!place_.file.empty() &&
      (resume_at_ || cut_off || next_file_.offset.file_number <= last_file)) {
    ThrowOtherHistory(next_file_.file);
  }
  place_ = std::exchange(next_file_, {});
  place_.file_created = event.timestamp;
  JumpTo(std::max<uint64_t>(place_.offset.byte, event.end_offset));
  if (resume_at_) {
    if (resume_at_->file_created != event.timestamp) ThrowOtherHistory(place_.file);
    if (resume_at_->recent_bytes != 0) return false;
    resume_at_.reset();
  }

  // A transaction that the last file left open was cut short by a crash.
  group_.transaction.RollBack();
  group_.gtid.number = 0;
  return true;
}

// A heartbeat says how far the server has read, also past transactions that it did not send.
bool LogDecoder::OnHeartbeat(const Event& event) {
  if (state_ != State::kBetween || event.body != place_.file) return false;
  if (event.end_offset <= place_.offset.byte) return false;
  JumpTo(event.end_offset);
  return true;
}

bool LogDecoder::OnKnownEvent(const Event& event, const Place& expected) {
  if (event.type == EventType::kHeartbeat)
    ThrowOtherHistory(place_.file);  // The file is too short.
  MovePast(event);
  if (place_.offset < expected.offset) return false;
  if (place_.offset != expected.offset || place_.recent_digest != expected.recent_digest) {
    ThrowOtherHistory(place_.file);
  }
  resume_at_.reset();
  return true;
}

void LogDecoder::MovePast(const Event& event) {
  constexpr uint64_t kEnoughBytes = uint64_t{64} << 10;
  constexpr uint32_t kOddMultiplier = 0x9e3779b1;
  uint64_t& byte = place_.offset.byte;
  // An encrypted log repeats its first event wherever the stream starts.
  if ((event.flags & Event::kArtificial) != 0 || event.type == EventType::kStartEncryption) {
    if (event.end_offset > byte) JumpTo(event.end_offset);
    return;
  }
  if (event.end_offset != 0) {
    byte += static_cast<uint32_t>(event.end_offset - byte);  // Right across 4 GB too.
  } else if (resume_at_ || state_ != State::kBetween) {
    byte += event.size;  // MariaDB 11.4 gives no offsets inside a transaction.
  } else {
    return;
  }
  longer_.digest = (longer_.digest * kOddMultiplier) + event.crc;
  shorter_.digest = (shorter_.digest * kOddMultiplier) + event.crc;
  if (!resume_at_ && event.end_offset != 0 && byte - shorter_.start >= kEnoughBytes) {
    longer_ = std::exchange(shorter_, {.start = byte});
  }
  place_.recent_bytes = static_cast<uint32_t>(byte - longer_.start);
  place_.recent_digest = longer_.digest;
}

void LogDecoder::JumpTo(uint64_t byte) {
  place_.offset.byte = byte;
  place_.recent_bytes = place_.recent_digest = 0;
  longer_ = shorter_ = {.start = byte};
}

void LogDecoder::OnContent(const Event& event) {
  if (state_ == State::kEnded && !IsInert(event)) ThrowCorrupt("an event after a commit");
  switch (event.type) {
    case EventType::kGtid:
    case EventType::kAnonymousGtid:
    case EventType::kTaggedGtid:
    case EventType::kMariadbGtid:
      OnGtid(event);
      break;
    case EventType::kTableMap:
      OnTableMap(event);
      break;
    case EventType::kQuery:
    case EventType::kCompressedQuery:
    case EventType::kExecuteLoadQuery:
      OnQuery(event);
      break;
    case EventType::kXid:
      state_ = State::kEnded;
      break;
    case EventType::kXaPrepare:
      OnXaPrepare(event);
      break;
    case EventType::kIncident:  // The server admits that changes are missing from its log.
      OnStatement({.kind = Statement::Kind::kUnknown}, {});
      break;
    default:
      if (const std::optional<RowsEvent> rows = ParseRowsEvent(event)) {
        OnRows(*rows);
      } else if (!IsInert(event)) {
        ThrowCorrupt(fmt::format("an event of unknown type {} after {}:{}",
                                 static_cast<int>(event.type), place_.file, place_.offset.byte));
      }
  }
}

void LogDecoder::OnGtid(const Event& event) {
  if (state_ != State::kBetween) ThrowCorrupt("a transaction that starts inside another");
  state_ = ParseGtidEvent(event, group_.gtid) ? State::kOpen : State::kNamed;
  group_.lacks_metadata = event.type == EventType::kAnonymousGtid;
  if (!tables_->has_events()) return;
  group_.commit = {.commit_time_us = ParseCommitTime(event), .server_id = event.server_id};
}

void LogDecoder::OnTableMap(const Event& event) {
  if (state_ == State::kBetween) ThrowCorrupt("rows outside a transaction");
  ByteReader reader(event.body);
  const uint64_t table_id = reader.LittleEndian(6);
  reader.Bytes(2);  // Flags.
  const Layout* const layout = tables_->LayoutOf(reader.rest());
  if (layout != nullptr && !layout->named) group_.lacks_metadata = true;
  std::erase_if(mapped_, [&](const auto& mapping) { return mapping.first == table_id; });
  mapped_.emplace_back(table_id, layout);
}

void LogDecoder::OnRows(RowsEvent rows) {
  const auto found = std::ranges::find_if(
      mapped_, [&](const auto& mapping) { return mapping.first == rows.table_id; });
  if (found != mapped_.end()) {
    rows.header.layout = found->second;
    rows.header.offset = place_.offset.byte;
    if (rows.header.layout != nullptr) group_.transaction.AddRows(rows.header, rows.body);
  } else if (ByteReader body(rows.body); ReadPacked(body) != 0) {
    // An event without columns only marks the end of a statement.
    ThrowCorrupt("rows without a table map");
  }
  if (rows.ends_statement) mapped_.clear();
}

void LogDecoder::OnQuery(const Event& event) {
  QueryEvent query = ParseQueryEvent(event);
  group_.commit.thread = query.thread;
  if (query.sql == "BEGIN") {
    state_ = State::kOpen;
    return;
  }
  std::string inflated;
  if (event.type == EventType::kCompressedQuery) {
    Inflate(query.sql, inflated);
    query.sql = inflated;
  }
  const QueryContext context = ParseQueryContext(query.variables, flavor_);
  std::string converted;
  const std::string_view sql =
      context.collation_id ? facts_->CharsetOf(*context.collation_id).ToUtf8(query.sql, converted)
                           : query.sql;
  Statement statement = Classify(sql, query.database, context.dialect);
  if (statement.truncates && (event.flags & Event::kUsesTemporaryTable) == 0) {
    group_.transaction.NoteTruncate(statement.tables.front(), place_.offset.byte);
  }
  if (sql != query.sql) {
    // Statements that the server words itself are in UTF-8, whatever the connection used.
    const Statement unconverted = Classify(query.sql, query.database, context.dialect);
    statement.tables.insert(statement.tables.end(), unconverted.tables.begin(),
                            unconverted.tables.end());
  }
  OnStatement(statement, context);
}

void LogDecoder::OnStatement(const Statement& statement, const QueryContext& context) {
  using Kind = Statement::Kind;
  Transaction& transaction = group_.transaction;
  bool ends = state_ != State::kOpen;
  group_.removes_code |= statement.removes_code;
  switch (statement.kind) {
    case Kind::kHarmless:
      break;
    case Kind::kBegin:
      state_ = State::kOpen;
      return;
    case Kind::kRollback:
      transaction.RollBack();
      [[fallthrough]];
    case Kind::kCommit:
      ends = true;
      break;
    case Kind::kSavepoint:
      transaction.SetSavepoint(statement.name);
      break;
    case Kind::kRollbackTo:
      transaction.RollBackTo(statement.name);
      break;
    case Kind::kXaCommit:
    case Kind::kXaRollback:
      group_.ending =
          statement.kind == Kind::kXaCommit ? Group::Ending::kXaCommit : Group::Ending::kXaRollback;
      group_.xa_name = statement.name;
      ends = true;
      break;
    case Kind::kDdl:
      group_.has_ddl = true;
      // Under its other name, a table may have had changes that cascaded unseen.
      for (const TableName& table : statement.tables) {
        tables_->AddTable(table, statement.renames, transaction.resets());
      }
      if (!statement.dropped_database.empty()) {
        tables_->AddDatabase(statement.dropped_database, false, transaction.resets());
      }
      break;
    case Kind::kWrite:
      group_.has_ddl |= statement.creates;
      OnWrite(statement, context);
      break;
    case Kind::kUnknown:
      group_.has_ddl = true;
      tables_->AddAll(transaction.resets());
      break;
  }
  if (ends) state_ = State::kEnded;
}

void LogDecoder::OnWrite(const Statement& statement, const QueryContext& context) {
  TableSet& resets = group_.transaction.resets();
  for (const TableName& table : statement.tables) tables_->AddTable(table, true, resets);
  if (!facts_->MayHoldCode(statement.databases)) return;
  if (!context.written_databases) {
    tables_->AddAll(resets);
    return;
  }
  for (const std::string_view name : *context.written_databases) {
    tables_->AddDatabase(name, true, resets);
  }
}

void LogDecoder::OnXaPrepare(const Event& event) {
  state_ = State::kEnded;
  ByteReader reader(event.body);
  if (reader.Byte() != 0) return;  // XA COMMIT ... ONE PHASE.
  const uint64_t format = reader.LittleEndian(4);
  const uint64_t global_bytes = reader.LittleEndian(4);
  const uint64_t branch_bytes = reader.LittleEndian(4);
  const std::string_view global_id = reader.Bytes(global_bytes);
  group_.xa_name = XaName(global_id, reader.Bytes(branch_bytes), std::to_string(format));
  group_.ending = Group::Ending::kXaPrepare;
}

}  // namespace freshet::mysql
