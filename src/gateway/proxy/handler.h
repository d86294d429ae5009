#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "gateway/proxy/command.h"
#include "gateway/proxy/mailbox.h"

// The seam between the proxy and whatever takes commands over from Redis.
//
// The proxy is a set of single-threaded loops. Each has its own handlers, and calls them on its
// thread alone. Everything here must be used on that thread, except the Mailbox and
// Request::FinishFromAnyThread(). Nothing on a loop may block.
namespace freshet::gateway {

class Nodes;

using Clock = std::chrono::steady_clock;

// Gets one whole reply, which is valid during the call. It is always called, unless the loop
// stops. A lambda that captures at most two pointers costs no allocation.
using OnReply = std::function<void(std::string_view reply)>;

// The replies that stand in for Redis's when it cannot be reached.
inline constexpr std::string_view kNotSent =
    "-ERR Freshet cannot reach Redis; the command was not run. Retry, and see `freshet status`\r\n";
inline constexpr std::string_view kOutcomeUnknown =
    "-ERR Freshet lost its connection to Redis; the command may or may not have run\r\n";

// For a MULTI block that no one node of a Cluster can run.
inline constexpr std::string_view kCrossSlotBlock =
    "-EXECABORT Transaction discarded: its keys are in different slots of the Cluster behind "
    "Freshet; give them the same {hash tag}, or send the commands without MULTI\r\n";

// Whether `reply` says that Redis is down, loading or busy, and nothing about the command.
bool IsUnavailable(std::string_view reply);

// What a client's connection has been set to.
struct Session {
  uint64_t id = 0;  // Unique in this process.
  int protocol = 2;
  bool tracking = false;  // CLIENT TRACKING is on, so Redis must see what this client reads.
  bool watching = false;
  std::optional<Consistency> consistency;  // Set by a handler, cleared by RESET.
};

// A client's commands take effect in the order in which it sent them. They overlap only while they
// are in one lane, and there the handler keeps them in order. A command in another lane, or in
// kAlone, waits until all before it have finished. Replies always go out in order.
enum class Lane : uint8_t {
  kPassing,  // Commands that go to Redis, and reads that may be a little stale.
  kStrongReads,
  kWriteThrough,
  kWriteBehind,
  kCacheAside,
  kAlone,
};

// One command from one client. Once begun, it stays valid until it is finished, which must happen
// exactly once, whether or not the client is still there.
class Request {
 public:
  virtual ~Request() = default;

  // Its arguments are in the client's buffer until Begin(), and in the request after that.
  virtual const Command& command() const = 0;
  // For EXEC, the commands since MULTI; else empty.
  virtual std::span<const StoredCommand> block() const = 0;
  virtual Session& session() = 0;
  // Whether the client has closed its connection, or at least will send nothing more.
  virtual bool abandoned() const = 0;

  // In place of Begin() and Finish(), for a small reply that is at hand: the buffer to append it to
  // at once. Null, and nothing has happened, unless all earlier commands have finished.
  virtual std::string* FinishInPlace() = 0;

  // Must succeed before any call below but Permitted(). False if earlier commands must finish
  // first: then do nothing, and the command is offered again. True if an earlier handler has begun
  // it.
  [[nodiscard]] virtual bool Begin(Lane lane) = 0;

  // Whether the client's ACL is known to allow `command`. False may mean that Redis must be asked.
  // Whatever does not pass through Redis as the client must be allowed by this or by Authorize().
  virtual bool Permitted(const Command& command) = 0;
  // Calls `done`, perhaps at once, with nothing if `command` is allowed, else with an error reply.
  // Calls on one loop are answered in order. `command` must last until then.
  virtual void Authorize(const Command& command, OnReply done) = 0;

  // Sends the command to Redis as the client, in its protocol. One call may be outstanding.
  virtual void Forward(OnReply done) = 0;
  // The same for a command without effects, but gives up with kNotSent when Redis is silent.
  virtual void ForwardRead(OnReply done) = 0;

  // Sends another command as the client: in place of Forward(), or straight behind it.
  virtual void Follow(const Command& read, OnReply done) = 0;

  // The ways to finish. An EXEC that was not forwarded is discarded.
  // `reply` is one whole reply in the session's protocol.
  virtual void Finish(std::string_view reply) = 0;
  virtual void FinishFromAnyThread(std::string reply) = 0;
  // Leaves the request to the handlers after this one, and then to Redis. `finished` is called
  // once one of them has finished it.
  virtual void Continue(Task finished = nullptr) = 0;
};

// What a loop offers to its handlers.
class Worker {
 public:
  virtual ~Worker() = default;

  // Sends one encoded command to Redis as Freshet, in RESP2, to the database that `redis` names.
  // Commands run in the order of the calls, with nothing between those made in a row, and must not
  // block. `done` may be null, is never called from within, and gets kNotSent or kOutcomeUnknown on
  // failure.
  virtual void Send(std::string_view command, OnReply done) = 0;
  // The same for a command without effects, but gives up with kNotSent when Redis is silent.
  // On a Cluster only commands on one slot run in order, and only these are answered in order.
  virtual void SendRead(std::string_view command, OnReply done) = 0;
  // Send() for a command without keys that each primary must run. `done` gets the first error.
  virtual void SendToPrimaries(std::string_view command, OnReply done) = 0;
  virtual const Nodes& nodes() const = 0;

  // A command to pass to Request::Authorize().
  virtual StoredCommand MakeCommand(std::initializer_list<std::string_view> words) = 0;

  // False from a failed or unanswered attempt to reach Redis until the next one that succeeds.
  virtual bool redis_reachable() const = 0;
  // Goes up whenever a connection to Redis breaks.
  virtual uint64_t connections_lost() const = 0;

  // A time since the command at hand arrived. Cheaper than asking the clock.
  virtual Clock::time_point now() const = 0;
  virtual void After(Clock::duration delay, Task task) = 0;
  virtual const std::shared_ptr<Mailbox>& mailbox() const = 0;
};

// A FRESHET.* command. `run` gets it from a client that is logged in and outside MULTI, with the
// right number of arguments, and goes on as Handler::Take() does.
struct OwnCommand {
  std::string_view name;  // In lower case.
  int arity;              // Counts the name. Negative: at least that many.
  std::function<void(Request&)> run;
};

class Handler {
 public:
  virtual ~Handler() = default;

  virtual std::vector<OwnCommand> Commands() { return {}; }

  // Whether Take() wants a MULTI block that holds `command`. A script that concerns any handler
  // runs in its read-only form, since nothing else can keep it from writing its keys.
  virtual bool Concerns(const Command& command) = 0;

  // Is offered each command that has keys or is CommandInfo::whole_database, and the EXEC of each
  // block that concerns a handler. False leaves it to the next handler. To take it, call
  // Request::Begin() and return true, whatever that said.
  virtual bool Take(Request& request) = 0;

  // A hint that these commands, of which only the arguments are set, are likely to come next.
  virtual void Foresee(std::span<const Command> /*commands*/) {}

  // The loop has read what there was to read, and is about to write: the time to send a batch.
  virtual void EndTurn() {}
};

// Makes one loop's handlers, in the order in which they are offered a command.
using HandlerFactory = std::function<std::vector<std::unique_ptr<Handler>>(Worker&)>;

}  // namespace freshet::gateway
