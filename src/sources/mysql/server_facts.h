#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "sources/mysql/charset.h"

namespace freshet::mysql {

// What the decoder must know and the log does not say. Answers may cost a query, and may throw.
class ServerFacts {
 public:
  virtual ~ServerFacts() = default;

  // Lives as long as this object.
  virtual Charset& CharsetOf(uint32_t collation_id) = 0;

  // False only if it is certain that none of `names` is a database with a trigger, a view or a
  // stored function, through which a statement could write to a table that it does not name.
  virtual bool MayHoldCode(const std::set<std::string>& names) = 0;
};

}  // namespace freshet::mysql
