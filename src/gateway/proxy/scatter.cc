#include "gateway/proxy/scatter.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/text.h"
#include "redis/resp.h"

namespace freshet::gateway {
namespace {

constexpr auto kScatters = std::to_array<Scatter>({
    {"mget", Reach::kKeys, Merge::kJoin},
    {"mset", Reach::kKeys},
    {"del", Reach::kKeys, Merge::kSum},
    {"unlink", Reach::kKeys, Merge::kSum},
    {"exists", Reach::kKeys, Merge::kSum},
    {"touch", Reach::kKeys, Merge::kSum},
    {"dbsize", Reach::kPrimaries, Merge::kSum},
    {"keys", Reach::kPrimaries, Merge::kJoin},
    {"randomkey", Reach::kPrimaries, Merge::kFirstFound},
    {"wait", Reach::kPrimaries, Merge::kLeast},
    {"waitaof", Reach::kPrimaries, Merge::kLeast},
    {"script|exists", Reach::kPrimaries, Merge::kLeast},
    {"flushall"},
    {"flushdb"},
    {"save"},
    {"bgsave"},
    {"bgrewriteaof"},
    {"function|load"},
    {"function|delete"},
    {"function|flush"},
    {"function|restore"},
    {"script|load", Reach::kNodes},
    {"script|flush", Reach::kNodes},
    {"acl|setuser", Reach::kNodes},
    {"acl|deluser", Reach::kNodes},
    {"acl|load", Reach::kNodes},
    {"acl|save", Reach::kNodes},
    {"config|set", Reach::kNodes},
    {"config|resetstat", Reach::kNodes},
    {"config|rewrite", Reach::kNodes},
    {"auth", Reach::kConnection},
    {"hello", Reach::kConnection},
    {"select", Reach::kConnection},
    {"client|tracking", Reach::kConnection},
    {"client|caching", Reach::kConnection},
    {"client|no-evict", Reach::kConnection},
    {"client|no-touch", Reach::kConnection},
    {"scan", Reach::kScan},
    {"info", Reach::kStandalone},
    {"asking", Reach::kDisabled},
    {"readonly", Reach::kDisabled},
    {"readwrite", Reach::kDisabled},
    {"monitor", Reach::kRefused},
    {"shutdown", Reach::kRefused},
    {"ssubscribe", Reach::kRefused},
    {"sunsubscribe", Reach::kRefused},
});

// Whether it subscribes to what each node says only to its own clients, or tracks keys in a way
// that one connection's id or next command decides.
bool NeedsOneNode(const Command& command) {
  const auto words = std::span(command.args).subspan(1);
  if (command.is("subscribe") || command.is("psubscribe")) {
    return std::ranges::any_of(words, [](std::string_view channel) {
      return channel.starts_with("__keyspace@") || channel.starts_with("__keyevent@") ||
             channel.starts_with("__key*");
    });
  }
  return command.is("client|tracking") && std::ranges::any_of(words, [](std::string_view word) {
           return IsWord(word, "redirect") || IsWord(word, "optout");
         });
}

// Of integers, or of arrays of them element by element.
std::string CombineNumbers(Merge merge, std::span<const std::string> replies) {
  std::vector<resp::Cursor> cursors(replies.begin(), replies.end());
  std::string out;
  while (!cursors[0].done()) {
    resp::Token token = cursors[0].Next();
    for (resp::Cursor& other : std::span(cursors).subspan(1)) {
      const int64_t number = other.Next().number;
      token.number = merge == Merge::kSum ? token.number + number : std::min(token.number, number);
    }
    resp::AppendHead(out, token.type, token.number);
  }
  return out;
}

std::string JoinArrays(std::span<const std::string> replies) {
  int64_t count = 0;
  for (const std::string& reply : replies) count += resp::Cursor(reply).Next().number;
  std::string out;
  resp::AppendHead(out, '*', count);
  for (const std::string& reply : replies) out.append(reply, resp::Cursor(reply).Next().wire_bytes);
  return out;
}

void ReplaceOnce(std::string& text, std::string_view from, std::string_view to) {
  if (const size_t at = text.find(from); at != text.npos) text.replace(at, from.size(), to);
}

}  // namespace

std::optional<Scatter> FindScatter(const Command& command) {
  const std::string_view name = command.info->name;
  if (name == "cluster" || name.starts_with("cluster|")) return Scatter{name, Reach::kDisabled};
  if (NeedsOneNode(command)) return Scatter{name, Reach::kRefused};
  const auto* found = std::ranges::find(kScatters, name, &Scatter::name);
  if (found == kScatters.end()) return std::nullopt;
  return *found;
}

std::string Merged(Merge merge, std::span<const std::string> replies) {
  if (const auto error = std::ranges::find_if(replies, IsError); error != replies.end()) {
    return *error;
  }
  switch (merge) {
    case Merge::kFirst:
      break;
    case Merge::kFirstFound:
      for (const std::string& reply : replies) {
        if (!resp::Cursor(reply).Next().is_null()) return reply;
      }
      break;
    case Merge::kSum:
    case Merge::kLeast:
      return CombineNumbers(merge, replies);
    case Merge::kJoin:
      return JoinArrays(replies);
  }
  return replies[0];
}

std::shared_ptr<Gathering> Gathering::Merging(size_t parts, Merge merge, OnReply done) {
  return std::make_shared<Gathering>(
      parts, [merge, done = std::move(done)](auto replies) { done(Merged(merge, replies)); });
}

OnReply Gathering::Next() {
  return [self = shared_from_this(), part = asked_++](std::string_view reply) {
    self->replies_[part] = reply;
    if (++self->answered_ == self->replies_.size()) self->done_(self->replies_);
  };
}

std::string AsStandalone(std::string_view reply) {
  const resp::Token head = resp::Cursor(reply).Next();
  if (head.type != '$' && head.type != '=') {
    std::string greeting(reply);
    ReplaceOnce(greeting, "mode\r\n$7\r\ncluster", "mode\r\n$10\r\nstandalone");
    return greeting;
  }
  std::string text(head.text);
  ReplaceOnce(text, "_mode:cluster", "_mode:standalone");
  ReplaceOnce(text, "\ncluster_enabled:1", "\ncluster_enabled:0");
  std::string info;
  resp::AppendBulk(info, text);
  info[0] = head.type;
  return info;
}

std::string WithClusterCursor(std::string_view reply, uint64_t node, uint64_t nodes) {
  if (IsError(reply)) return std::string(reply);
  resp::Cursor parts(reply);
  parts.Next();
  const uint64_t own = ParseNumber<uint64_t>(parts.Next().text).value_or(0);
  std::string out = "*2\r\n";
  resp::AppendBulk(
      out, std::to_string(own == 0 ? (node + 1) % nodes : (own * kMostScannedNodes) + node));
  return out.append(parts.NextElement());
}

}  // namespace freshet::gateway
