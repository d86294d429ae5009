#include "sources/postgres/decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace freshet::postgres {
namespace {

void AppendInt64(uint64_t value, std::string& out) {
  for (unsigned shift = 64; shift > 0; shift -= 8) out += static_cast<char>(value >> (shift - 8));
}

}  // namespace

Decoder::Decoder(const TableList& tables, const LogPlace& from, Lsn slot_confirmed)
    : rows_(tables),
      has_events_(std::ranges::any_of(tables, &TableSchema::has_events)),
      place_(from),
      expected_(from.last.commit_lsn >= slot_confirmed ? from.last : Landmark{}) {
  // The server would skip ahead without a word.
  if (slot_confirmed > from.lsn) {
    throw LogLost(fmt::format("the replication slot is at {}, past the stored position {}",
                              FormatLsn(slot_confirmed), FormatLsn(from.lsn)));
  }
  Reach(slot_confirmed);
}

void Decoder::Decode(std::string_view bytes, Batch& batch) {
  ByteReader message(bytes);
  const uint8_t type = message.Byte();
  if (type == 'w') {
    ReadData(message, batch);
  } else if (type == 'k') {
    ReadKeepalive(message);
  } else {
    ThrowBadMessage("a frame of an unknown type");
  }
}

void Decoder::ReadKeepalive(ByteReader message) {
  const Lsn sent = message.BigEndian(8);
  message.Bytes(8);  // The server's clock.
  if (message.Byte() != 0) reply_requested_ = true;
  if (open_) return;
  backlog_us_ = 0;
  Reach(sent);
}

void Decoder::ReadData(ByteReader message, Batch& batch) {
  const Lsn lsn = message.BigEndian(8);
  message.Bytes(8);  // The same again.
  const uint64_t sent_us = message.BigEndian(8);
  const char type = static_cast<char>(message.Byte());
  if (open_ == (type == 'B')) ThrowBadMessage("a message out of its place in a transaction");
  switch (type) {
    case 'B':
      ReadBegin(message);
      break;
    case 'C':
      ReadCommit(message);
      break;
    case 'R':
      if (rows_.ReadRelation(message) && proven_) batch.catalog_changed = true;
      break;
    case 'I':
    case 'U':
    case 'D':
    case 'T':
      ReadChanges(type, lsn, message, batch);
      break;
    case 'O':  // The replication origin of a transaction.
    case 'Y':  // The name of a type.
      break;
    default:
      ThrowBadMessage("a message of an unknown type");
  }
  backlog_us_ = sent_us - std::min(sent_us, transaction_.commit_time_us);
}

void Decoder::ReadBegin(ByteReader message) {
  transaction_ = {message.BigEndian(8), message.BigEndian(8)};
  xid_ = static_cast<uint32_t>(message.BigEndian(4));
  if (!proven_) Reach(transaction_.commit_lsn);
  open_ = true;
  has_rows_ = false;
  transaction_changes_ = transaction_bytes_ = 0;
  rows_.BeginTransaction();
}

void Decoder::ReadCommit(ByteReader message) {
  message.Byte();  // Flags.
  if (message.BigEndian(8) != transaction_.commit_lsn)
    ThrowBadMessage("a commit without its begin");
  const Lsn end = message.BigEndian(8);
  open_ = false;
  // Whether empty transactions are sent depends on the version, so they are no landmarks.
  if (has_rows_) (proven_ ? place_.last : replayed_) = transaction_;
  Reach(end);
}

void Decoder::ReadChanges(char type, Lsn lsn, ByteReader message, Batch& batch) {
  const bool first = !std::exchange(has_rows_, true);
  if (!proven_) return;
  // Also if its tables are not followed: one of them may be later, from a position past this.
  if (first) xids_.push_back(xid_);
  const size_t changes = batch.changes.size();
  const size_t bytes = batch.arena.used_bytes();
  if (type == 'T') {
    rows_.ReadTruncate(message, batch);
  } else {
    rows_.ReadRow(type, lsn, message, batch);
  }
  if (has_events_ && batch.changes.size() > changes) Stamp(batch, changes, lsn);
  transaction_changes_ += batch.changes.size() - changes;
  transaction_bytes_ += batch.arena.used_bytes() - bytes;
}

void Decoder::Stamp(Batch& batch, size_t first, Lsn lsn) {
  constexpr uint64_t kEpochUs = uint64_t{946'684'800} * 1'000'000;  // PostgreSQL counts from 2000.
  const Origin* origin = first == 0 ? nullptr : batch.changes[first - 1].origin;
  if (origin == nullptr || origin->commit_lsn != transaction_.commit_lsn) {
    origin =
        &(*batch.arena.Make<Origin>(1) = {
              .id = batch.arena.Copy(std::to_string(xid_)),
              .commit_time_us = static_cast<int64_t>(transaction_.commit_time_us + kEpochUs),
              .previous_commit_lsn = place_.last.commit_time_us == 0 ? 0 : place_.last.commit_lsn,
              .commit_lsn = transaction_.commit_lsn});
  }
  if (std::exchange(record_, lsn) != lsn) record_rows_ = 0;
  for (Change& change : std::span(batch.changes).subspan(first)) {
    change.origin = origin;
    change.offset = lsn;
    change.row = record_rows_++;
  }
}

// Every commit before `lsn` has been sent.
void Decoder::Reach(Lsn lsn) {
  if (lsn < place_.lsn) return;
  if (!proven_ && replayed_ != expected_) {
    throw LogLost(fmt::format(
        "the log before {} is not the one that was read: the database was restored or replaced",
        FormatLsn(place_.lsn)));
  }
  proven_ = true;
  place_.lsn = lsn;
}

std::string EncodeStatus(Lsn confirmed, bool wants_reply) {
  std::string message = "r";
  AppendInt64(confirmed, message);  // Written,
  AppendInt64(confirmed, message);  // flushed
  AppendInt64(confirmed, message);  // and applied.
  AppendInt64(0, message);          // Our clock, which the server only displays.
  message += static_cast<char>(wants_reply);
  return message;
}

}  // namespace freshet::postgres
