#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "redis/aside_keys.h"
#include "sinks/sink.h"

namespace freshet::redis {

// What no plain command does to one key. A Cluster's commit is itself a script, which can run no
// other, so it has all of these built in.
struct KeyScript {
  std::string_view name;
  std::string_view body;
};

inline constexpr KeyScript kRestoreIfPresent{
    "restore_if_present",
    "local ttl = redis.call('PTTL', KEYS[1]) "
    "if ttl ~= -2 then "
    "redis.call('RESTORE', KEYS[1], ttl == -1 and 0 or math.max(ttl, 1), ARGV[1], 'REPLACE') end"};

inline constexpr KeyScript kPatchIfPresent{
    "patch_if_present",
    "if redis.call('TYPE', KEYS[1]).ok ~= 'hash' then return redis.call('DEL', KEYS[1]) end "
    "local set, unset = cmsgpack.unpack(ARGV[1]) "
    "if set[1] then redis.call('HSET', KEYS[1], unpack(set)) end "
    "if unset[1] then redis.call('HDEL', KEYS[1], unpack(unset)) end"};

// rockscache serves the old value while one caller loads the new, and stores that only for the
// owner of the lock.
inline constexpr KeyScript kTagAsDeleted{
    "tag_as_deleted",
    "if redis.call('TYPE', KEYS[1]).ok ~= 'hash' then return redis.call('DEL', KEYS[1]) end "
    "redis.call('HSET', KEYS[1], 'lockUntil', 0) "
    "redis.call('HDEL', KEYS[1], 'lockOwner') "
    "return redis.call('EXPIRE', KEYS[1], 10)"};

// Only for a Cluster, which refuses COPY while the slot is moving. The copy is then done without.
inline constexpr KeyScript kKeepStaleCopy{
    "keep_stale_copy",
    "if redis.pcall('COPY', KEYS[1], ARGV[1], 'REPLACE') == 1 then "
    "redis.call('PEXPIRE', ARGV[1], 10000, 'LT') end"};
static_assert(AsideKeys::kStaleLife.count() == 10'000);

// The sink's commits, each conditional on the one before. Calls throw as those of Sink.
class Chain {
 public:
  using WordList = std::initializer_list<std::string_view>;

  virtual ~Chain() = default;

  // The reply to HGETALL of the checkpoint, which may be an error. Valid until the next call.
  virtual std::string_view Read() = 0;
  // Whether, at the last Read(), Redis lacked something that the checkpoint vouches for.
  virtual bool damaged() const { return false; }

  // Adds a command to the next commit. Its second word is its one key.
  virtual void Command(WordList words) = 0;
  // The same for a command of `head` and `words`, which may be merged with its like.
  virtual void Extend(WordList head, WordList words) = 0;
  virtual void Script(const KeyScript& script, std::string_view key, std::string_view argument) = 0;
  // Extend(), but it does not take effect before those above.
  virtual void Afterwards(WordList head, WordList words) { Extend(head, words); }
  // Extend() on the checkpoint or on links, which takes effect in one step with the stamp.
  virtual void Record(WordList head, WordList words) { Extend(head, words); }

  // The commands must have recorded the stamp. `leases` is what that field then holds.
  virtual void Commit(const CommitPoint& point, std::string_view leases) = 0;
  virtual void Drain() = 0;
  virtual void Probe() = 0;

 protected:
  static Error SinkLost() {
    return {ErrorKind::kSinkLost,
            "the checkpoint in Redis has changed: Redis was flushed or rolled back, or another "
            "process took over",
            "none is needed; Freshet goes on from what Redis holds"};
  }
};

}  // namespace freshet::redis
