#include "redis/router.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace freshet::redis {
namespace {

// Together about five seconds, for a slot that is between two nodes.
constexpr int kMostAttempts = 250;
constexpr int kImmediateAttempts = 3;
constexpr std::chrono::milliseconds kAttemptPause{20};

}  // namespace

Router::Router(const Endpoint& endpoint)
    : endpoint_(endpoint), directory_(Directory::Of(endpoint)) {
  const LayoutPtr layout = directory_->Refresh();
  for (const Host& host : layout->primaries) NodeAt(host);
  for (const uint16_t owner : layout->owners) ++owners_.emplace_back(&nodes_[owner])->slots;
  if (!cluster()) To(nodes_.front());
}

Router::Node& Router::NodeAt(const Host& host) {
  const auto found = std::ranges::find(nodes_, host, &Node::host);
  if (found != nodes_.end()) return *found;
  nodes_.emplace_back().host = host;
  return nodes_.back();
}

std::vector<Router::Node*> Router::Primaries() {
  std::vector<Node*> primaries;
  for (Node& node : nodes_) {
    if (!cluster() || node.slots > 0) primaries.push_back(&node);
  }
  return primaries;
}

Connection& Router::Open(Node& node, std::optional<Connection>& connection) {
  if (!connection) {
    connection.emplace(endpoint_, node.host);
    connection->LastWhilePrimary(directory_);
  }
  last_ = &*connection;
  return *connection;
}

void Router::Send(std::initializer_list<std::string_view> words) {
  if (!cluster()) {
    nodes_.front().main->Send(words);
    return;
  }
  scratch_.clear();
  resp::AppendCommand(scratch_, words);
  Send(*(words.begin() + 1), scratch_);
}

void Router::Send(std::string_view key, std::string_view command) {
  Node& node = OwnerOf(cluster() ? SlotOf(key) : 0);
  To(node).out().append(command);
  if (!cluster()) return;
  if (sent_.empty()) {
    commands_.clear();
    answered_bytes_ = 0;
  }
  sent_.push_back({&node, command.size()});
  commands_.append(command);
}

void Router::Flush() {
  for (Node& node : nodes_) {
    if (node.main && !node.main->out().empty()) node.main->Flush();
  }
}

std::string_view Router::Receive() {
  if (!cluster()) return nodes_.front().main->Receive();
  Flush();
  const Sent sent = sent_.front();
  sent_.pop_front();
  const std::string_view command = std::string_view(commands_).substr(answered_bytes_, sent.size);
  answered_bytes_ += sent.size;
  Place place{sent.node};
  std::string_view reply = To(*place.node).Receive();
  for (int attempt = 1; Redirected(reply, attempt, place); ++attempt) {
    Connection& detour = Open(*place.node, place.node->detour);
    detour.out().append(place.asking ? kAsking : "").append(command);
    if (place.asking) detour.Expect();
    reply = detour.Receive();
  }
  return reply;
}

bool Router::Redirected(std::string_view reply, int attempt, Place& place) {
  if (reply[0] != '-' || !cluster() || attempt > kMostAttempts) return false;
  if (const auto redirect = Redirect::Parse(reply, place.node->host)) {
    place = {&NodeAt(redirect->host), redirect->ask};
    if (!redirect->ask) {
      --std::exchange(owners_[redirect->slot], place.node)->slots;
      ++place.node->slots;
      directory_->Doubt();
    }
  } else if (reply.starts_with("-TRYAGAIN")) {
    place.asking = false;
  } else {
    return false;
  }
  if (attempt > kImmediateAttempts) std::this_thread::sleep_for(kAttemptPause);
  return true;
}

resp::Cursor Router::Call(std::initializer_list<std::string_view> words) {
  Send(words);
  return Expect();
}

Error Router::Explain(std::string_view error_reply) const { return last_->Explain(error_reply); }

resp::Cursor Router::Vetted(std::string_view reply) const {
  if (reply[0] == '-') throw Explain(resp::Cursor(reply).Next().text);
  return resp::Cursor(reply);
}

std::string_view Router::Transact(std::string_view key, std::string_view commands, size_t count) {
  Place place{&OwnerOf(SlotOf(key))};
  for (int attempt = 1;; ++attempt) {
    Connection& connection = To(*place.node);
    if (place.asking) connection.Call({"ASKING"});
    connection.Send({"MULTI"});
    connection.out().append(commands);
    connection.Send({"EXEC"});
    scratch_.clear();
    for (size_t i = 0; i <= count; ++i) {
      const std::string_view queued = connection.Receive();
      if (queued[0] == '-' && scratch_.empty()) scratch_ = queued;
    }
    std::string_view reply = connection.Receive();
    if (!scratch_.empty()) reply = scratch_;
    if (!Redirected(reply, attempt, place)) return reply;
  }
}

Router::Place Router::Locate(std::string_view key) {
  Place place{&OwnerOf(SlotOf(key))};
  for (int attempt = 1; cluster(); ++attempt) {
    Connection& connection = To(*place.node);
    if (place.asking) connection.Call({"ASKING"});
    connection.Send({"EXISTS", key});
    const std::string_view reply = connection.Receive();
    if (Redirected(reply, attempt, place)) continue;
    Vetted(reply);
    break;
  }
  return place;
}

}  // namespace freshet::redis
