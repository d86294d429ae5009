#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/proxy/command.h"
#include "gateway/proxy/handler.h"

// The commands that one node of a Cluster cannot answer, and how the answers of several become one.
namespace freshet::gateway {

enum class Reach : uint8_t {
  kKeys,        // A command for each key, if they are in several slots.
  kPrimaries,   // The same command for each primary.
  kNodes,       // And for each replica, which does not learn it from its primary.
  kConnection,  // As kPrimaries, and it changes the connections.
  kScan,        // One primary after another.
  kStandalone,  // One node, whose reply is made to look like that of a Redis without Cluster.
  kDisabled,    // It exists only on a Cluster.
  kRefused,     // It would see one node alone.
};

// The first error takes the place of any of these.
enum class Merge : uint8_t { kFirst, kFirstFound, kSum, kLeast, kJoin };

struct Scatter {
  std::string_view name;
  Reach reach = Reach::kPrimaries;
  Merge merge = Merge::kFirst;
};

// Nothing for a command that any one node can run, given that it has the keys.
std::optional<Scatter> FindScatter(const Command& command);

// `replies` is not empty.
std::string Merged(Merge merge, std::span<const std::string> replies);

// Waits for the replies to the parts of a command.
class Gathering : public std::enable_shared_from_this<Gathering> {
 public:
  using OnReplies = std::function<void(std::span<const std::string>)>;

  Gathering(size_t parts, OnReplies done) : replies_(parts), done_(std::move(done)) {}
  static std::shared_ptr<Gathering> Merging(size_t parts, Merge merge, OnReply done);

  // The callback for the next part.
  OnReply Next();

 private:
  std::vector<std::string> replies_;
  OnReplies done_;
  size_t asked_ = 0;
  size_t answered_ = 0;
};

// A reply to INFO or HELLO, without what says that there is a Cluster.
std::string AsStandalone(std::string_view reply);

// A cursor of SCAN holds the number of a primary and that primary's own cursor.
inline constexpr uint64_t kMostScannedNodes = 1024;
// `reply` is that of primary number `node` out of `nodes`.
std::string WithClusterCursor(std::string_view reply, uint64_t node, uint64_t nodes);

}  // namespace freshet::gateway
