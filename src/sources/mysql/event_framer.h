#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sources/mysql/event.h"

struct ZSTD_DCtx_s;

namespace freshet::mysql {

// Cuts a stream of bytes into events and verifies their checksums. Throws kCorrupt.
//
// A compressed transaction is expanded as it arrives and is never held whole. Its events come
// first, marked as nested; then the kPayload event itself, without a body.
class EventFramer {
 public:
  // Takes bytes off `input` until an event is whole. The event lasts until the next call. The
  // bytes of `input` must last until a call returns nothing or an event that is not nested.
  std::optional<Event> Next(std::string_view& input);

 private:
  // Joins pieces of input, and copies them only if what is wanted spans more than one.
  class Joiner {
   public:
    bool empty() const { return partial_.empty(); }
    std::optional<std::string_view> Peek(std::string_view& input, size_t size);
    // Moves past the bytes of the last Peek(), which last until the next Drop().
    void Drop(std::string_view& input, size_t size);

   private:
    std::string partial_;
    std::string dropped_;
  };

  struct FreeZstd {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  size_t checksum_bytes() const { return checksums_ ? 4 : 0; }
  void Unwrap(std::string_view bytes, Event& event);
  bool BeginPayload(const Event& event, std::string_view& input);
  std::optional<Event> NextInPayload(std::string_view& input);
  std::optional<Event> NextNested();
  void Expand();

  bool checksums_ = true;  // As the connection asks for, until a file says otherwise.
  Joiner outer_;

  std::optional<Event> payload_;
  bool payload_is_zstd_ = false;
  size_t unread_payload_bytes_ = 0;
  std::string_view compressed_;  // Read, and not yet expanded.
  std::string_view expanded_;    // Expanded, and not yet cut into events.
  bool more_to_expand_ = false;
  std::unique_ptr<ZSTD_DCtx_s, FreeZstd> zstd_;
  std::string window_;
  Joiner inner_;
};

}  // namespace freshet::mysql
