#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "redis/resp.h"
#include "redis/slots.h"
#include "sinks/redis/chain.h"

namespace freshet::redis {

// Commands for one node of a Cluster, on any of its slots, as the arguments of one script.
//
// The script replies null, and does nothing, unless the field `stamp` of its first key is as
// expected. It defers a command whose key is not on that node, and with it all later ones for the
// same slot, and replies with the numbers of those. It stops at any other error.
class ScriptBatch {
 public:
  // The first word may be the name of a KeyScript.
  void Add(Slot slot, Chain::WordList head, Chain::WordList words = {});
  bool empty() const { return words_ == 0; }
  void Clear();

  // Appends the EVAL up to arguments(), which must follow.
  void AppendHead(std::span<const std::string> keys, std::string_view stamp,
                  std::string& out) const;
  const std::string& arguments() const { return arguments_; }

  struct Deferred;
  // The commands that the script's reply names, in order.
  std::vector<Deferred> Select(resp::Cursor reply) const;

 private:
  std::string arguments_;
  size_t words_ = 0;
};

struct ScriptBatch::Deferred {
  std::string key;
  ScriptBatch alone;
};

}  // namespace freshet::redis
