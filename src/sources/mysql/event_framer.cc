#include "sources/mysql/event_framer.h"

#include <isa-l/crc.h>
#include <zstd.h>

#include <algorithm>
#include <new>
#include <utility>

#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

uint32_t ExtendCrc(uint32_t crc, std::string_view bytes) {
  if (bytes.empty()) return crc;
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

void VerifyCrc(uint32_t crc, std::string_view stored) {
  if (!stored.empty() && ByteReader(stored).LittleEndian(4) != crc) {
    ThrowCorrupt("an event whose checksum is wrong");
  }
}

// Takes the header of a payload off `reader`. Returns whether the rest is compressed.
bool ReadPayloadHeader(ByteReader& reader) {
  constexpr uint64_t kCompressionField = 2;
  constexpr uint64_t kZstd = 0;
  constexpr uint64_t kUncompressed = 255;
  uint64_t compression = kUncompressed;
  for (uint64_t field = ReadPacked(reader); field != 0; field = ReadPacked(reader)) {
    ByteReader value(ReadPackedBytes(reader));
    if (field == kCompressionField) compression = ReadPacked(value);
  }
  if (compression != kZstd && compression != kUncompressed) {
    ThrowCorrupt("a transaction compressed by an unknown method");
  }
  return compression == kZstd;
}

}  // namespace

std::optional<std::string_view> EventFramer::Joiner::Peek(std::string_view& input, size_t size) {
  if (partial_.empty() && input.size() >= size) return input.substr(0, size);
  if (partial_.size() < size) {
    const std::string_view piece = input.substr(0, size - partial_.size());
    partial_ += piece;
    input.remove_prefix(piece.size());
  }
  if (partial_.size() < size) return std::nullopt;
  return std::string_view(partial_).substr(0, size);
}

void EventFramer::Joiner::Drop(std::string_view& input, size_t size) {
  if (!dropped_.empty()) Recycle(dropped_);
  if (partial_.empty()) {
    input.remove_prefix(size);
  } else {
    dropped_.swap(partial_);
  }
}

void EventFramer::FreeZstd::operator()(ZSTD_DCtx_s* context) const { ZSTD_freeDCtx(context); }

std::optional<Event> EventFramer::Next(std::string_view& input) {
  if (payload_) return NextInPayload(input);
  const std::optional<std::string_view> header = outer_.Peek(input, Event::kHeaderBytes);
  if (!header) return std::nullopt;
  Event event = ParseEventHeader(*header);
  if (event.size < Event::kHeaderBytes + checksum_bytes()) ThrowCorrupt("a truncated event");
  if (event.type == EventType::kPayload) {
    return BeginPayload(event, input) ? NextInPayload(input) : std::nullopt;
  }
  const std::optional<std::string_view> bytes = outer_.Peek(input, event.size);
  if (!bytes) return std::nullopt;
  outer_.Drop(input, event.size);
  Unwrap(*bytes, event);
  return event;
}

void EventFramer::Unwrap(std::string_view bytes, Event& event) {
  if (event.type == EventType::kFormatDescription) {
    // It ends with the file's checksum method, then room for a checksum even if there is none.
    checksums_ = bytes[bytes.size() - 5] == 1;
    return;
  }
  const std::string_view covered = bytes.substr(0, bytes.size() - checksum_bytes());
  event.crc = ExtendCrc(0, covered);
  VerifyCrc(event.crc, bytes.substr(covered.size()));
  event.body = covered.substr(Event::kHeaderBytes);
}

bool EventFramer::BeginPayload(const Event& event, std::string_view& input) {
  constexpr size_t kRoomForHeaders = 128;
  constexpr size_t kWindowBytes = size_t{128} << 10;
  const size_t covered_bytes = event.size - checksum_bytes();
  const std::optional<std::string_view> start =
      outer_.Peek(input, std::min(covered_bytes, kRoomForHeaders));
  if (!start) return false;
  outer_.Drop(input, start->size());

  ByteReader reader(start->substr(Event::kHeaderBytes));
  payload_is_zstd_ = ReadPayloadHeader(reader);
  compressed_ = reader.rest();
  unread_payload_bytes_ = covered_bytes - start->size();
  payload_ = event;
  payload_->crc = ExtendCrc(0, *start);

  if (!zstd_) zstd_.reset(ZSTD_createDCtx());
  if (!zstd_) throw std::bad_alloc();
  ZSTD_DCtx_reset(zstd_.get(), ZSTD_reset_session_only);
  window_.resize(kWindowBytes);
  return true;
}

std::optional<Event> EventFramer::NextInPayload(std::string_view& input) {
  for (;;) {
    if (std::optional<Event> event = NextNested()) return event;
    if (!compressed_.empty() || more_to_expand_) {
      Expand();
    } else if (unread_payload_bytes_ == 0) {
      break;
    } else if (input.empty()) {
      return std::nullopt;
    } else {
      compressed_ = input.substr(0, unread_payload_bytes_);
      input.remove_prefix(compressed_.size());
      unread_payload_bytes_ -= compressed_.size();
      payload_->crc = ExtendCrc(payload_->crc, compressed_);
    }
  }
  const std::optional<std::string_view> checksum = outer_.Peek(input, checksum_bytes());
  if (!checksum) return std::nullopt;
  VerifyCrc(payload_->crc, *checksum);
  outer_.Drop(input, checksum_bytes());
  if (!inner_.empty()) ThrowCorrupt("a compressed transaction that ends inside an event");
  return std::exchange(payload_, std::nullopt);
}

std::optional<Event> EventFramer::NextNested() {
  const std::optional<std::string_view> header = inner_.Peek(expanded_, Event::kHeaderBytes);
  if (!header) return std::nullopt;
  Event event = ParseEventHeader(*header);
  const std::optional<std::string_view> bytes = inner_.Peek(expanded_, event.size);
  if (!bytes) return std::nullopt;
  inner_.Drop(expanded_, event.size);
  event.nested = true;
  event.body = bytes->substr(Event::kHeaderBytes);
  return event;
}

void EventFramer::Expand() {
  if (!payload_is_zstd_) {
    expanded_ = std::exchange(compressed_, {});
    return;
  }
  ZSTD_inBuffer in{compressed_.data(), compressed_.size(), 0};
  ZSTD_outBuffer out{window_.data(), window_.size(), 0};
  if (ZSTD_isError(ZSTD_decompressStream(zstd_.get(), &out, &in)) != 0) {
    ThrowCorrupt("a compressed transaction that does not expand");
  }
  compressed_.remove_prefix(in.pos);
  expanded_ = {window_.data(), out.pos};
  more_to_expand_ = out.pos == out.size;
}

}  // namespace freshet::mysql
