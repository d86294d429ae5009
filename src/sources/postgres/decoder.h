#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/batch.h"
#include "sources/postgres/position.h"
#include "sources/postgres/row_decoder.h"

namespace freshet::postgres {

// Follows a logical replication stream: messages in, changes and a position out. It owns no socket
// and no clock. Malformed bytes throw kCorrupt.
//
// A database restored from a copy of its files has the same identifier, slot and LSNs as before,
// but other transactions. So the stream starts at what the slot has confirmed, and until it reaches
// the position asked for, the decoder emits nothing and checks that the last transaction on the way
// is the one that the position remembers. If it is not, Decode() throws kLogLost.
class Decoder {
 public:
  Decoder(const TableList& tables, const LogPlace& from, Lsn slot_confirmed);

  // Takes the payload of one CopyData message.
  void Decode(std::string_view bytes, Batch& batch);

  const LogPlace& place() const { return place_; }
  // Whether place() is known to be in the server's history.
  bool proven() const { return proven_; }

  bool in_transaction() const { return open_; }
  // Whether a transaction has given some of its changes but not all; and if so how many, and how
  // many bytes of arena they took.
  bool mid_transaction() const { return open_ && transaction_changes_ > 0; }
  size_t transaction_changes() const { return transaction_changes_; }
  size_t transaction_bytes() const { return transaction_bytes_; }

  // How long after its commit the server sent the last message; 0 once it has caught up.
  uint64_t backlog_us() const { return backlog_us_; }

  // Each of these is for the caller to act on and clear.
  bool TakeReplyRequest() { return std::exchange(reply_requested_, false); }
  std::vector<uint32_t>& xids() { return xids_; }  // Of transactions that had rows.
  std::vector<MissingCell>& missing() { return rows_.missing(); }

 private:
  void ReadKeepalive(ByteReader message);
  void ReadData(ByteReader message, Batch& batch);
  void ReadBegin(ByteReader message);
  void ReadCommit(ByteReader message);
  void ReadChanges(char type, Lsn lsn, ByteReader message, Batch& batch);
  // Gives the changes from `first` on their origin.
  void Stamp(Batch& batch, size_t first, Lsn lsn);
  void Reach(Lsn lsn);

  RowDecoder rows_;
  bool has_events_;
  LogPlace place_;
  bool proven_ = false;
  Landmark expected_;  // The last transaction between the slot and `from`, if there is one.
  Landmark replayed_;

  bool open_ = false;
  bool has_rows_ = false;
  Landmark transaction_;
  uint32_t xid_ = 0;
  size_t transaction_changes_ = 0;
  size_t transaction_bytes_ = 0;
  Lsn record_ = 0;  // Of the last change. The rows of a COPY share one.
  uint32_t record_rows_ = 0;

  uint64_t backlog_us_ = 0;
  bool reply_requested_ = false;
  std::vector<uint32_t> xids_;
};

// The message that tells the server how far the log may be discarded; 0 says nothing of that.
std::string EncodeStatus(Lsn confirmed, bool wants_reply);

}  // namespace freshet::postgres
