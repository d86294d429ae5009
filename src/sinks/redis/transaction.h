#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "core/endpoint.h"
#include "redis/connection.h"

namespace freshet::redis {

// A chain of MULTI blocks on one connection, each conditional on the one before.
//
// Each EXEC is followed at once by WATCH and a read of the stamp. If the stamp is still ours, the
// next EXEC can succeed only while nobody else has touched the checkpoint. The next block's
// commands are sent meanwhile, and only its EXEC waits for that read, so Redis is never idle.
class TransactionChain {
 public:
  TransactionChain(const Endpoint& endpoint, std::string checkpoint_key);

  // Watches the checkpoint and returns the reply to HGETALL, which may be an error.
  std::string_view WatchAndRead();

  // Adds a command to the open block. The caller appends `words` bulk strings to the result.
  std::string& Command(size_t words);
  void Command(std::initializer_list<std::string_view> words);

  // Adds `words` to a command that starts with `head`. Calls in a row with one head share it.
  void Extend(std::initializer_list<std::string_view> head,
              std::initializer_list<std::string_view> words);

  // Ends the block, whose commands must have stored `stamp`.
  void Commit(std::string stamp);
  void Drain();
  void Probe();

 private:
  void EndExtended();
  void CheckStamp();

  Connection connection_;
  std::string checkpoint_key_;
  std::optional<size_t> queued_;     // Commands in the open block.
  std::optional<size_t> in_flight_;  // Commands in the block whose replies are unread.
  std::string stamp_;

  std::string head_;
  std::string next_head_;
  std::string extended_;
  size_t extended_words_ = 0;
};

}  // namespace freshet::redis
