#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gateway/proxy/access.h"
#include "gateway/proxy/command_table.h"
#include "gateway/proxy/login.h"
#include "gateway/proxy/protected_mode.h"

namespace freshet::gateway {

// One loop's side of Redis: its connections, its commands, its users and whether it is there.
class Upstream {
 public:
  // `on_revoked` is told of an identity that Redis has stopped accepting, and `on_new_primary` when
  // the links that clients have borrowed must be checked at once.
  Upstream(EventLoop& loop, RedisServer& server, std::function<void(const Login&)> on_revoked,
           Task on_new_primary);

  // For an identity that Redis has just accepted from this client.
  std::shared_ptr<Login> Find(const Identity& identity);
  // Freshet's own. Only its own commands may be sent there.
  Login& own() { return own_; }

  // Tries a command that changes a connection on one that is then reset, to learn what Redis says
  // to it. It runs as `identity` if there is one; `done` gets nothing if that login now fails.
  // When `done` gets anything but kNotSent, the command table is loaded.
  void Rehearse(const std::optional<Identity>& identity, std::string_view command, OnReply done);

  // The reply to HELLO for a client without a connection of its own, which so has no id.
  std::string Greeting(int protocol) const;

  const Nodes& nodes() const { return nodes_; }
  CommandTable& commands() { return commands_; }
  Access& access() { return access_; }
  const Access& access() const { return access_; }
  ProtectedMode& protected_mode() { return protected_mode_; }
  // Whether Redis is known to see the gateway as a client on another machine.
  bool seen_as_remote() const { return control_.ready() && !control_.own_address().IsLocalhost(); }
  void NoteAclEdit() { ++server_.acl_edits; }
  uint64_t connections_lost() const { return connections_lost_; }

 private:
  Identity OwnIdentity() const;
  void Tick();
  void FollowNodes();
  void LoadCommands();
  void OnControlLoss(const Link::Loss& loss);

  EventLoop& loop_;
  RedisServer& server_;
  std::function<void(const Login&)> on_revoked_;
  Task on_new_primary_;
  Nodes nodes_;
  uint64_t seen_changes_ = nodes_.changes();
  CommandTable commands_;
  const Surroundings around_{loop_, nodes_, commands_};
  Link::Hooks control_hooks_;
  Link::Hooks stage_hooks_;
  // For questions about Redis itself. It is given little time, which is how a hang is noticed.
  Link control_;
  Link stage_;
  std::vector<std::string> rehearsed_;  // What Redis has said in the rehearsal under way.
  Access access_;
  ProtectedMode protected_mode_{*this};
  Login own_;
  std::map<Identity, std::shared_ptr<Login>> logins_;
  std::string greeting_;
  std::vector<Task> awaiting_commands_;
  bool commands_current_ = false;
  bool loading_commands_ = false;
  bool complained_ = false;
  uint64_t connections_lost_ = 0;
  uint64_t ticks_ = 0;
};

}  // namespace freshet::gateway
