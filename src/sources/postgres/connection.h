#pragma once

#include <libpq-fe.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/endpoint.h"
#include "sources/postgres/result.h"

namespace freshet::postgres {

using Clock = std::chrono::steady_clock;

// One libpq connection, for one thread at a time, set up to print values in their canonical form
// whatever the server's or the role's settings. Every call throws Error.
//
// A statement may run for any time: when the server has been silent for a while, a second
// connection asks whether it is still working, and if it is not the call throws kUnavailable.
//
// SQL runs with only pg_catalog on the search path, so that no user's function can stand in for a
// built-in one. Statements that read or write users' rows start with kUserSearchPath.
class Connection {
 public:
  enum class Mode : uint8_t { kSql, kReplication };

  static constexpr std::string_view kUserSearchPath = "SET LOCAL search_path TO DEFAULT;";

  explicit Connection(const Endpoint& endpoint, Mode mode = Mode::kSql);

  // A HostList::Probe. A primary becomes a standby only by a restart, which ends its connections.
  static bool TakesWrites(const Endpoint& endpoint);

  int version() const { return PQserverVersion(handle_.get()) / 10000; }
  int socket() const { return PQsocket(handle_.get()); }
  bool encrypted() const { return PQsslInUse(handle_.get()) != 0; }
  // The SQLSTATE of the last statement, if it failed.
  const std::string& state() const { return state_; }
  // The server's text for the last failure, which may quote a row's values.
  const std::string& message() const { return message_; }

  // One statement, with text for $1, $2 and so on.
  Result Query(const std::string& sql, const std::vector<std::string>& parameters = {});
  // One statement, of whose rows only one is in memory at a time. `take` gets each as a result of
  // its own, and must not throw. Returns a result without rows.
  Result QueryRows(const std::string& sql, const std::function<void(const Result&)>& take);
  // One statement that is run often: it is planned once.
  Result Prepared(std::string_view sql);
  // Statements that run as one transaction, and a result for each.
  std::vector<Result> Script(const std::string& sql);

  // Script() in steps. Await() returns whether the first result has come. Finish() returns early
  // if a statement starts a COPY.
  void Send(const std::string& sql);
  bool Await(std::chrono::milliseconds timeout);
  std::vector<Result> Finish() { return Finish(nullptr); }

  // Runs statements of which the last is COPY TO STDOUT, and calls `take` with each row's line.
  void CopyOut(const std::string& sql, const std::function<void(std::string_view)>& take);

  // The next message of a COPY that is already in memory, valid until the next call.
  std::optional<std::string_view> NextCopyData();
  bool copying() const { return copying_; }
  void PutCopyData(std::string_view bytes);
  // Moves what the socket holds into memory, without waiting.
  void Receive();

  // For callers that wait on socket() themselves: the server owes an answer; it has sent
  // something; nothing has come, so throw if that has gone on for too long.
  void ExpectAnswer();
  void Heard() { silent_since_.reset(); }
  void CheckAlive();

  // Appends `text` as a quoted literal. False, with `sql` spoilt, if no text value has those bytes.
  bool AppendLiteral(std::string_view text, std::string& sql) const;
  std::string Literal(std::string_view text) const;

 private:
  // A probe gives up after `probe_patience`, and asks no other connection why.
  Connection(Endpoint endpoint, Mode mode, std::optional<std::chrono::milliseconds> probe_patience);

  void LogIn(Mode mode);
  void Configure(Mode mode);
  void Sent(int status);
  std::vector<Result> Finish(const std::function<void(const Result&)>& take_row);
  void Flush();
  void Wait(int16_t events, std::chrono::milliseconds timeout);
  bool ServerIsWorking() const;
  std::chrono::milliseconds patience() const;
  [[noreturn]] void ThrowLost() const;

  Endpoint endpoint_;
  std::optional<std::chrono::milliseconds> probe_patience_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> handle_{nullptr, PQfinish};
  std::unique_ptr<char, decltype(&PQfreemem)> copy_data_{nullptr, PQfreemem};
  std::map<std::string, std::string, std::less<>> prepared_;  // Statement to name.
  std::string state_;
  std::string message_;
  std::optional<Clock::time_point> silent_since_;
  bool probed_ = false;  // In this silence.
  bool copying_ = false;
};

}  // namespace freshet::postgres
