#include "sources/mysql/dump_stream.h"

#include <errmsg.h>
#include <fmt/core.h>
#include <mysqld_error.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "core/source.h"
#include "sources/mysql/server_state.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

constexpr uint8_t kDumpCommand = 0x12;
constexpr uint8_t kDumpGtidCommand = 0x1e;
constexpr uint64_t kFirstEventOffset = 4;
constexpr size_t kReceiveBytes = size_t{256} << 10;
constexpr std::chrono::nanoseconds kHeartbeatPeriod = std::chrono::milliseconds(500);

// A server drops a reader when another arrives with the same id.
uint32_t RandomServerId() { return std::random_device()() | 0x4000'0000U; }

std::string DumpArguments(std::string_view file, uint64_t offset) {
  std::string arguments;
  AppendLittleEndian(offset, 4, arguments);
  AppendLittleEndian(0, 2, arguments);  // Flags.
  AppendLittleEndian(RandomServerId(), 4, arguments);
  return arguments.append(file);
}

}  // namespace

DumpStream::DumpStream(const Endpoint& endpoint)
    : connection_(endpoint),
      server_(ReadServerIdentity(connection_)),
      buffer_(kReceiveBytes, '\0'),
      last_heard_(std::chrono::steady_clock::now()) {
  // Each server reads the names that it knows. Capability 4 is MariaDB's own GTID events.
  connection_.Query(
      fmt::format("SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', "
                  "@master_heartbeat_period = {0}, @source_heartbeat_period = {0}, "
                  "@mariadb_slave_capability = 4",
                  kHeartbeatPeriod.count()));
}

void DumpStream::StartAt(const Place& place) {
  connection_.StartStream(kDumpCommand,
                          DumpArguments(place.file, place.offset.byte - place.recent_bytes));
}

void DumpStream::StartAfter(const GtidSet& gtids) {
  if (connection_.flavor() == Flavor::kMariadb) {
    connection_.Query("SET @slave_connect_state = " + TextLiteral(gtids.ToString()));
    connection_.StartStream(kDumpCommand, DumpArguments("", kFirstEventOffset));
    return;
  }
  constexpr uint64_t kThroughGtid = 4;
  const std::string encoded = gtids.Encode();
  std::string arguments;
  AppendLittleEndian(kThroughGtid, 2, arguments);
  AppendLittleEndian(RandomServerId(), 4, arguments);
  AppendLittleEndian(0, 4, arguments);  // The length of a file's name.
  AppendLittleEndian(kFirstEventOffset, 8, arguments);
  AppendLittleEndian(encoded.size(), 4, arguments);
  connection_.StartStream(kDumpGtidCommand, arguments + encoded);
}

bool DumpStream::Feed(LogDecoder& decoder) {
  while (begin_ < end_ && (packet_bytes_left_ > 0 || StartPacket())) {
    std::string_view piece = unread().substr(0, packet_bytes_left_);
    const size_t offered = piece.size();
    const bool whole = decoder.Feed(piece);
    begin_ += offered - piece.size();
    packet_bytes_left_ -= offered - piece.size();
    if (whole) return true;
  }
  return false;
}

// A packet is a length, a sequence number and, unless it continues another, a status.
bool DumpStream::StartPacket() {
  constexpr size_t kMaxPacketBytes = 0xffffff;
  constexpr size_t kMaxErrorBytes = 4096;
  constexpr uint8_t kErrorStatus = 0xff;
  ByteReader reader(unread());
  if (reader.rest().size() < (packet_continues_ ? 4 : 5)) return false;
  const size_t size = reader.LittleEndian(3);
  reader.Byte();
  size_t data_bytes = size;
  if (!packet_continues_) {
    if (size == 0) ThrowCorrupt("an empty packet");
    --data_bytes;
    const uint8_t status = reader.Byte();
    if (status == kErrorStatus) {
      if (reader.rest().size() < std::min(data_bytes, kMaxErrorBytes)) return false;
      ThrowServerError(ByteReader(reader.rest().substr(0, data_bytes)));
    }
    if (status != 0) throw connection_.Failure(CR_SERVER_LOST, "it has stopped sending its log");
  }
  begin_ = end_ - reader.rest().size();
  packet_bytes_left_ = data_bytes;
  packet_continues_ = size == kMaxPacketBytes;
  return true;
}

void DumpStream::ThrowServerError(ByteReader packet) {
  const auto number = static_cast<uint32_t>(packet.LittleEndian(2));
  if (packet.rest().starts_with('#')) packet.Bytes(6);  // SQLSTATE.
  if (number == ER_MASTER_FATAL_ERROR_READING_BINLOG) {
    ThrowLogLost(fmt::format("the server cannot send its binary log: {}", packet.rest()));
  }
  const Error error = connection_.Failure(number, packet.rest());
  throw Error(error.kind() == ErrorKind::kConfig ? error.kind() : ErrorKind::kUnavailable,
              error.cause(), error.cure());
}

bool DumpStream::Receive() {
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  const size_t got = connection_.Receive(std::span(buffer_).subspan(end_));
  end_ += got;
  const auto now = std::chrono::steady_clock::now();
  if (got > 0) last_heard_ = now;
  if (now - last_heard_ > kPeerTimeout) {
    throw connection_.Failure(CR_SERVER_LOST, "its heartbeats have stopped");
  }
  return got > 0;
}

bool DumpStream::Wait(std::chrono::milliseconds timeout, const Waker& waker) {
  return waker.WaitReadable(connection_.socket(),
                            std::min<std::chrono::milliseconds>(timeout, kPeerTimeout));
}

void DumpStream::AwaitGroup(LogDecoder& decoder) {
  const Waker never;
  while (!Feed(decoder)) {
    if (!Receive()) Wait(kPeerTimeout, never);
  }
}

}  // namespace freshet::mysql
