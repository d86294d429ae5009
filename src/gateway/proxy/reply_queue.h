#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gateway/proxy/ring.h"

namespace freshet::gateway {

// Puts replies that come in any order into `out` in the order of their commands.
class ReplyQueue {
 public:
  using Ticket = uint64_t;

  explicit ReplyQueue(std::string& out) : out_(out) {}

  // Keeps the next place. The reply for a `silent` place is dropped.
  Ticket Reserve(bool silent) {
    places_.Push({.silent = silent});
    return first_ + places_.size() - 1;
  }

  void Fill(Ticket ticket, std::string_view reply) {
    Place& place = places_[ticket - first_];
    if (place.silent) reply = {};
    if (ticket != first_) {
      place.early = reply;
      place.filled = true;
      early_bytes_ += reply.size();
      return;
    }
    out_.append(reply);
    do {
      const Place passed = places_.Pop();
      ++first_;
      if (passed.filled) out_.append(passed.early);
      early_bytes_ -= passed.early.size();
    } while (!places_.empty() && places_[0].filled);
  }

  // The bytes that wait for an earlier reply.
  size_t early_bytes() const { return early_bytes_; }
  size_t size() const { return places_.size(); }

  void Trim() {
    if (places_.empty()) places_ = {};
  }

 private:
  struct Place {
    std::string early;
    bool silent = false;
    bool filled = false;
  };

  std::string& out_;
  Ring<Place> places_;
  Ticket first_ = 0;
  size_t early_bytes_ = 0;
};

}  // namespace freshet::gateway
