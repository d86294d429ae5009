#pragma once

#include <cstddef>
#include <deque>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/endpoint.h"
#include "redis/connection.h"
#include "redis/directory.h"
#include "redis/slots.h"

namespace freshet::redis {

// A Connection for commands on keys, to whatever the endpoint is. On a Cluster it sends each to its
// key's node and follows redirections; replies still come in order, but commands that are sent
// together may run in any. For one thread; it throws as Connection does.
class Router {
 public:
  struct Node {
    Host host;
    size_t slots = 0;
    std::optional<Connection> main;
    // For a redirected command, while replies are outstanding on `main`.
    std::optional<Connection> detour;
  };

  // Where a key is now.
  struct Place {
    Node* node = nullptr;
    bool asking = false;  // Its slot is on its way there.
  };

  explicit Router(const Endpoint& endpoint);

  bool cluster() const { return !owners_.empty(); }
  Directory& directory() const { return *directory_; }

  // As in Connection. The second word is the key.
  void Send(std::initializer_list<std::string_view> words);
  void Send(std::string_view key, std::string_view command);
  void Flush();
  std::string_view Receive();
  resp::Cursor Expect() { return Vetted(Receive()); }
  resp::Cursor Call(std::initializer_list<std::string_view> words);
  Error Explain(std::string_view error_reply) const;
  resp::Cursor Vetted(std::string_view reply) const;

  // For the rest, no reply may be outstanding.

  // Runs `count` encoded commands on `key` in a MULTI block. Returns the reply to EXEC, or else the
  // error with which a command was refused.
  std::string_view Transact(std::string_view key, std::string_view commands, size_t count);
  Place Locate(std::string_view key);

  // As far as is known without asking.
  Node& OwnerOf(Slot slot) { return cluster() ? *owners_[slot] : nodes_.front(); }
  std::vector<Node*> Primaries();
  Node& NodeAt(const Host& host);
  // Connects if it has not yet.
  Connection& To(Node& node) { return Open(node, node.main); }
  // A second connection, for a caller that sends nothing through Send().
  Connection& Beside(Node& node) { return Open(node, node.detour); }

 private:
  struct Sent {
    Node* node = nullptr;
    size_t size = 0;
  };

  Connection& Open(Node& node, std::optional<Connection>& connection);
  // Whether `reply` says to go elsewhere or to try again, in which case `place` is where.
  bool Redirected(std::string_view reply, int attempt, Place& place);

  const Endpoint endpoint_;
  std::shared_ptr<Directory> directory_;
  std::deque<Node> nodes_;
  std::vector<Node*> owners_;
  const Connection* last_ = nullptr;
  std::deque<Sent> sent_;
  std::string commands_;  // Those of `sent_`, from `answered_bytes_` on.
  size_t answered_bytes_ = 0;
  std::string scratch_;
};

}  // namespace freshet::redis
