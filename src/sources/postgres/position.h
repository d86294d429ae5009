#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/batch.h"
#include "core/error.h"

namespace freshet::postgres {

// A byte offset in the write-ahead log.
using Lsn = uint64_t;

inline constexpr Lsn kWalPageBytes = 8192;

std::string FormatLsn(Lsn lsn);
// 0, which PostgreSQL too takes for "none", if `text` is not an LSN.
Lsn ParseLsn(std::string_view text);

// Tells one transaction from any that another history of the database has in the same place.
struct Landmark {
  Lsn commit_lsn = 0;
  uint64_t commit_time_us = 0;

  bool operator==(const Landmark&) const = default;
};

struct LogPlace {
  uint64_t system_id = 0;
  uint32_t publication = 0;  // Its OID: a publication made anew does not reach back.
  Lsn lsn = 0;               // Every commit record that starts before this has been read.
  Landmark last;             // The last of those transactions that had rows.

  // Throws kLogLost if `text` is not from LogPosition::Serialize().
  static LogPlace Parse(std::string_view text);

  bool operator==(const LogPlace&) const = default;
};

class LogPosition final : public Position {
 public:
  // A position that is not `proven` to lie in the server's present history covers nothing.
  explicit LogPosition(const LogPlace& place, bool proven = true)
      : place_(place), proven_(proven) {}

  // Positions never pass from one kind of source to another.
  static Lsn LsnOf(const Position& position) {
    return dynamic_cast<const LogPosition&>(position).place_.lsn;
  }

  bool Covers(const Position& barrier) const override {
    return proven_ && place_.lsn >= LsnOf(barrier);
  }
  std::string Serialize() const override;
  std::string Describe() const override { return FormatLsn(place_.lsn); }

 private:
  LogPlace place_;
  bool proven_;
};

Error LogLost(const std::string& cause);

}  // namespace freshet::postgres
