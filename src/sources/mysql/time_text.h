#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "sources/mysql/detail.h"

// Dates and times as SELECT prints them in UTC. `type` is kDate, kTime, kDateTime or kTimestamp,
// and `scale` is at most kMaxTimeScale. The Write functions work as in number_text.h.
namespace freshet::mysql {

inline constexpr size_t kMaxTimeScale = 6;

// `legacy` is the format of MariaDB 5.3, which tables keep until they are rebuilt.
size_t TimeBytes(Type type, size_t scale, bool legacy);
char* WriteStoredTime(Type type, std::string_view stored, size_t scale, bool legacy, char* out);

// The form that a time has inside a JSON document.
char* WritePackedTime(Type type, int64_t packed, char* out);

}  // namespace freshet::mysql
