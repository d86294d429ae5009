#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "gateway/proxy/command_table.h"
#include "gateway/proxy/event_loop.h"
#include "gateway/proxy/nodes.h"
#include "gateway/proxy/ring.h"
#include "gateway/proxy/stream.h"
#include "redis/resp.h"

namespace freshet::gateway {

// What one loop's connections to Redis work with.
struct Surroundings {
  EventLoop& loop;
  Nodes& nodes;
  CommandTable& commands;
};

// Who a connection to Redis is, and how it is set.
struct Identity {
  std::optional<std::string> user;  // Nothing for one that has not sent AUTH.
  std::string password;
  int protocol = 2;
  int db = 0;
  bool own = false;           // It is Freshet's.
  std::string password_file;  // Read at each login, in place of `password`.

  auto operator<=>(const Identity&) const = default;

  // The HELLO that logs in and sets the protocol.
  std::string Hello() const;
};

// A pipelined connection to Redis on an event loop. It connects when there is something to send,
// also after it has been lost, and sends nothing until Redis has accepted its identity.
class Link final : public Watcher {
 public:
  struct Loss {
    bool was_ready = false;
    std::string_view refusal;  // The error with which Redis refused the identity, if it did.
  };

  struct Hooks {
    // Gets each frame first, and returns true for one that is not the reply to a command.
    // If it is not set, pushes are dropped.
    std::function<bool(std::string_view frame)> take_push;
    // Called before the outstanding commands are failed.
    std::function<void(const Loss&)> on_loss;
  };

  // Without an identity, a link uses the connection as Redis hands it out. Without a node, it
  // connects to whichever is Nodes::home(). `hooks` must outlive it.
  Link(const Surroundings& around, const Hooks& hooks, std::optional<Identity> identity,
       std::optional<Nodes::Id> node = std::nullopt);

  // `done` is never called from within. An `impatient` command can be given up on.
  void Send(std::string_view command, OnReply done, bool impatient = false);
  void Open();
  // Fails the outstanding commands, and does not call `on_loss`.
  void Close();

  // Answers the impatient commands with kNotSent.
  void GiveUp();
  // Counts the link as lost if it has been logging in for longer than kPeerTimeout, or if Redis has
  // owed it a reply, and been silent, for longer than `patience`, or if its server is no longer
  // a primary. To be called now and then.
  void CheckSilence(std::optional<Clock::duration> patience);

  void SetReading(bool reading) { stream_.SetReading(reading); }
  // Whether Redis has owed it a reply, and said nothing, for over a second.
  bool silent() const;
  bool ready() const { return state_ == State::kReady; }
  SocketAddress own_address() const { return stream_.own_address(); }

  void OnEvents(uint32_t epoll_events) override;
  void OnTurnEnd() override;

 private:
  enum class State : uint8_t { kClosed, kWanted, kLoggingIn, kReady };

  struct Pending {
    OnReply done;
    bool impatient = false;
  };

  void Connect();
  void OnFrame(std::string_view frame);
  void OnLoginReply(std::string_view reply);
  void Lose(std::string_view refusal = {});

  EventLoop& loop_;
  Nodes& nodes_;
  const Hooks& hooks_;
  const bool follows_home_;
  std::optional<Nodes::Id> node_;
  std::optional<Identity> identity_;
  Stream stream_;
  resp::FrameScanner scanner_;
  State state_ = State::kClosed;
  uint64_t attempt_ = 0;
  int login_replies_ = 0;
  std::string held_;  // Commands that wait for the login.
  Ring<Pending> pending_;
  Clock::time_point heard_;
};

}  // namespace freshet::gateway
