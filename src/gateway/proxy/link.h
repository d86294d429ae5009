#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "gateway/proxy/event_loop.h"
#include "gateway/proxy/resolver.h"
#include "gateway/proxy/ring.h"
#include "gateway/proxy/stream.h"
#include "redis/resp.h"

namespace freshet::gateway {

// Who a connection to Redis is, and how it is set.
struct Identity {
  std::optional<std::string> user;  // Nothing for one that has not sent AUTH.
  std::string password;
  int protocol = 2;
  int db = 0;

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

  // Without an identity, a link uses the connection as Redis hands it out.
  Link(EventLoop& loop, Resolver& resolver, std::optional<Identity> identity);

  // Gets each frame first, and returns true for one that is not the reply to a command.
  // If it is not set, pushes are dropped.
  std::function<bool(std::string_view frame)> take_push;
  // Called before the outstanding commands are failed.
  std::function<void(const Loss&)> on_loss;

  // `done` is never called from within. An `impatient` command can be given up on.
  void Send(std::string_view command, OnReply done, bool impatient = false);
  void Open();
  // Fails the outstanding commands, and does not call `on_loss`.
  void Close();

  // Answers the impatient commands with kNotSent.
  void GiveUp();
  // Counts the link as lost if it has been logging in for longer than kPeerTimeout, or if Redis has
  // owed it a reply, and been silent, for longer than `patience`. To be called now and then.
  void CheckSilence(std::optional<Clock::duration> patience);

  void SetReading(bool reading) { stream_.SetReading(reading); }
  void SetIdentity(Identity identity) { identity_ = std::move(identity); }
  bool ready() const { return state_ == State::kReady; }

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
  Resolver& resolver_;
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
