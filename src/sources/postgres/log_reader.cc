#include "sources/postgres/log_reader.h"

#include <fmt/core.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "sources/postgres/decoder.h"
#include "sources/postgres/errors.h"
#include "sources/postgres/gate.h"
#include "sources/postgres/generated.h"
#include "sources/postgres/slot.h"
#include "sources/postgres/values.h"

namespace freshet::postgres {
namespace {

constexpr int kHasFailoverSlots = 17;

constexpr std::chrono::milliseconds kStatusEvery{1000};
constexpr std::chrono::milliseconds kConfirmEvery{100};
constexpr std::chrono::milliseconds kLongestRead{25};

// The server writes each message by itself, and a reader that takes each as it comes halves the
// server's rate. So in a backlog the reader naps whenever the socket runs low, for a small share of
// the delay that there is anyway.
constexpr uint64_t kBacklogUs = 20'000;
constexpr uint64_t kBacklogPerNap = 20;
constexpr uint64_t kLongestNapUs = 12'000;
constexpr size_t kShortReadBytes = 4096;
// Large rows would fill the server's buffer early in a nap, and stop it.
constexpr size_t kLargeMessageBytes = size_t{8} << 10;
constexpr size_t kSmallMessagesBeforeNap = 16;

// While the receive window is open, each message is a packet too, which costs the server twice what
// decoding it did. A small window shuts early in a nap, and the messages then gather at the server.
// Beyond this machine it would cap the rate.
void NarrowWindowIfLocal(int socket) {
  constexpr uint32_t kLocalRoundTripUs = 50;
  constexpr int kWindowBytes = 128 << 10;
  tcp_info info{};
  socklen_t size = sizeof info;
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
      info.tcpi_min_rtt < kLocalRoundTripUs) {
    setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &kWindowBytes, sizeof kWindowBytes);
  }
}

class SlotReader final : public LogReader {
 public:
  SlotReader(std::shared_ptr<SharedState> shared, const Endpoint& endpoint, const TableList& tables,
             const LogPlace& from)
      : shared_(std::move(shared)),
        sql_(endpoint),
        stream_(endpoint, Connection::Mode::kReplication),
        decoder_(tables, from, Start(tables, from)) {
    NarrowWindowIfLocal(stream_.socket());
  }

  SlotReader(const SlotReader&) = delete;
  SlotReader& operator=(const SlotReader&) = delete;

  ~SlotReader() override {
    try {
      if (Confirmable() != reported_) SendStatus(false);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next reader confirms it
    }
  }

  void Read(Batch& batch, std::chrono::milliseconds timeout, const Waker& waker) override {
    const size_t carried_over = batch.unfinished_from.value_or(batch.changes.size());
    try {
      Pump(batch, timeout, waker);
    } catch (const Error& error) {
      RethrowIfLost(error);
      throw;
    }
    batch.unfinished_from.reset();
    if (decoder_.mid_transaction()) {
      const size_t size = batch.changes.size();
      const size_t whole = decoder_.transaction_changes();
      batch.unfinished_from = whole <= size - carried_over ? size - whole : carried_over;
    }
    if (!decoder_.missing().empty()) generator_.Fill(decoder_.missing(), batch);
  }

  bool Visible() override {
    KeepAlive(Clock::now());
    gate_.DropVisible(decoder_.xids());
    return decoder_.xids().empty();
  }

  PositionPtr position() override {
    return std::make_shared<LogPosition>(decoder_.place(), decoder_.proven());
  }

  void Confirm(const Position& position) override {
    confirmed_ = std::max(confirmed_, LogPosition::LsnOf(position));
    KeepAlive(Clock::now());
  }

 private:
  // Starts the stream where the slot is, and returns that place.
  Lsn Start(const TableList& tables, const LogPlace& from) {
    Slot slot(sql_, shared_->options.pipeline);
    Publication publication(sql_, shared_->publication());
    if (ReadSystemId(stream_) != from.system_id) {
      throw LogLost("the server is not the one that the stored position came from");
    }
    if (publication.Oid() != from.publication) {
      throw LogLost(fmt::format("publication {} was dropped or replaced", publication.name()));
    }
    // DDL after Publish() can bring a table that nothing else would show to be unpublished.
    if (!publication.Carries(tables)) {
      throw Error(ErrorKind::kSchemaChanged, "a table was replaced before the log was opened",
                  "none is needed");
    }
    const Slot::State found = slot.Read();
    if (!found.usable) {
      throw LogLost(
          fmt::format("replication slot {} was dropped, invalidated or left behind by a failover",
                      slot.name()));
    }
    slot.Release();
    try {
      if (stream_.version() >= kHasFailoverSlots && !found.fails_over) {
        stream_.Script(fmt::format("ALTER_REPLICATION_SLOT {} (FAILOVER true)", slot.name()));
      }
      // The replication grammar knows no backslash escapes, and Literal() writes none.
      stream_.Script(fmt::format(
          "START_REPLICATION SLOT {} LOGICAL 0/0 (proto_version '1', publication_names {})",
          slot.name(), stream_.Literal(QuoteName(publication.name()))));
    } catch (const Error& error) {
      RethrowIfLost(error);
      throw;
    }
    // Only now that the slot is ours can nobody else move it.
    const Slot::State state = slot.Read();
    if (state.end_of_log < from.lsn) {
      throw LogLost(fmt::format("the log ends at {}, before the stored position {}",
                                FormatLsn(state.end_of_log), FormatLsn(from.lsn)));
    }
    return state.confirmed;
  }

  // Reading again would fail again if the publication, the slot or a file of the log is missing.
  void RethrowIfLost(const Error& error) {
    const std::string& state = stream_.state();
    if (state == kUndefinedObject || state == kWrongState || state == kUndefinedFile) {
      shared_->slot_failed = true;
      throw LogLost(error.cause());
    }
  }

  void Pump(Batch& batch, std::chrono::milliseconds timeout, const Waker& waker) {
    const auto start = Clock::now();
    const Lsn start_lsn = decoder_.place().lsn;
    const bool was_proven = decoder_.proven();
    while (true) {
      const Drained drained = Drain(batch);
      const auto now = Clock::now();
      KeepAlive(now);
      const bool may_return = !decoder_.mid_transaction();
      if (drained.enough || (may_return && drained.bytes > 0 && now - start >= kLongestRead))
        return;
      const bool moved = decoder_.place().lsn != start_lsn || decoder_.proven() != was_proven;
      if (drained.bytes >= kShortReadBytes) continue;
      // Reads that complete no message do not nap, or a large one would come at a crawl.
      if (drained.bytes > 0) {
        Nap();
        continue;
      }
      if (!may_return) {
        Wait(never_raised_, kConfirmEvery);
        continue;
      }
      if (moved) return;
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(start + timeout - now);
      const auto step = std::clamp(left, std::chrono::milliseconds(0), kConfirmEvery);
      if (!Wait(waker, step) && (left <= step || waker.Wait({}))) return;
    }
  }

  struct Drained {
    size_t bytes = 0;
    bool enough = false;
  };

  // Decodes the messages that are in memory, and those that one read of the socket brings.
  Drained Drain(Batch& batch) {
    Drained drained;
    bool received = false;
    while (!drained.enough) {
      if (const auto message = stream_.NextCopyData()) {
        decoder_.Decode(*message, batch);
        small_messages_ = message->size() < kLargeMessageBytes ? small_messages_ + 1 : 0;
        drained = {drained.bytes + message->size(), HasEnough(batch)};
      } else if (!stream_.copying()) {
        throw ConnectionLost("the server ended the stream");
      } else if (std::exchange(received, true)) {
        break;
      } else {
        stream_.Receive();
      }
    }
    if (drained.bytes > 0) stream_.Heard();
    return drained;
  }

  bool HasEnough(const Batch& batch) const {
    if (!decoder_.mid_transaction()) {
      return !decoder_.in_transaction() && (batch.full() || batch.catalog_changed);
    }
    return batch.full() && (decoder_.transaction_changes() > Batch::kWholeChanges ||
                            decoder_.transaction_bytes() > Batch::kWholeBytes);
  }

  void Nap() const {
    if (decoder_.backlog_us() < kBacklogUs || small_messages_ < kSmallMessagesBeforeNap) return;
    // Under TLS every read is short: it takes one record, however many are waiting. And the server
    // may be unable to send more until the last of them has been taken.
    int waiting = 0;
    ioctl(stream_.socket(), FIONREAD, &waiting);
    if (static_cast<size_t>(waiting) >= (stream_.encrypted() ? 1 : kShortReadBytes)) return;
    const uint64_t nap_us = std::min(decoder_.backlog_us() / kBacklogPerNap, kLongestNapUs);
    std::this_thread::sleep_for(std::chrono::microseconds(nap_us));
  }

  // Returns whether the socket has something.
  bool Wait(const Waker& waker, std::chrono::milliseconds timeout) {
    if (waker.WaitReadable(stream_.socket(), timeout)) {
      stream_.Heard();
      return true;
    }
    stream_.CheckAlive();
    return false;
  }

  // Confirming a place in another history would destroy the evidence that it is one.
  Lsn Confirmable() const { return decoder_.proven() ? confirmed_ : 0; }

  void KeepAlive(Clock::time_point now) {
    // The answer shows that the server is alive, and how far it has skipped through other tables.
    const bool ping = now - pinged_at_ >= kStatusEvery;
    const bool confirm = Confirmable() != reported_ && now - reported_at_ >= kConfirmEvery;
    if (!decoder_.TakeReplyRequest() && !ping && !confirm) return;
    SendStatus(ping);
    reported_at_ = now;
    if (ping) {
      pinged_at_ = now;
      stream_.ExpectAnswer();
    }
  }

  void SendStatus(bool wants_reply) {
    reported_ = Confirmable();
    stream_.PutCopyData(EncodeStatus(reported_, wants_reply));
  }

  std::shared_ptr<SharedState> shared_;
  Connection sql_;
  Connection stream_;
  Decoder decoder_;
  Gate gate_{sql_, shared_->own_commits};
  Generator generator_{sql_};
  Waker never_raised_;
  size_t small_messages_ = 0;  // Since the last large one.
  Lsn confirmed_ = 0;
  Lsn reported_ = 0;
  Clock::time_point reported_at_;
  Clock::time_point pinged_at_;
};

}  // namespace

std::unique_ptr<LogReader> OpenLogReader(std::shared_ptr<SharedState> shared,
                                         const TableList& tables, const LogPlace& from) {
  const Primary primary = shared->hosts.FindPrimary();
  return std::make_unique<SlotReader>(std::move(shared), primary.endpoint(), tables, from);
}

}  // namespace freshet::postgres
