#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "core/endpoint.h"
#include "redis/router.h"
#include "sinks/redis/chain.h"

namespace freshet::redis {

// A chain of MULTI blocks on one connection, each conditional on the one before.
//
// Each EXEC is followed at once by WATCH and a read of the stamp. If the stamp is still ours, the
// next EXEC can succeed only while nobody else has touched the checkpoint. The next block's
// commands are sent meanwhile, and only its EXEC waits for that read, so Redis is never idle.
class TransactionChain final : public Chain {
 public:
  TransactionChain(const Endpoint& endpoint, std::string checkpoint_key);

  // It also watches the checkpoint.
  std::string_view Read() override;

  void Command(WordList words) override;
  // Calls in a row with one head share a command.
  void Extend(WordList head, WordList words) override;
  void Script(const KeyScript& script, std::string_view key, std::string_view argument) override;

  void Commit(const CommitPoint& point, std::string_view leases) override;
  void Drain() override;
  void Probe() override;

 private:
  // Adds a command to the open block. The caller appends `words` bulk strings to the result.
  std::string& Begin(size_t words);
  void AppendWords(WordList words);
  void EndExtended();
  void CheckStamp();

  Router router_;
  Connection& connection_;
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
