#include "sources/postgres/connection.h"

#include <fmt/core.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/primary.h"
#include "core/source.h"
#include "sources/postgres/errors.h"

namespace freshet::postgres {
namespace {

using std::chrono::milliseconds;

constexpr int kOldestVersion = 14;
constexpr milliseconds kPollStep{250};
constexpr milliseconds kProbeAfter = milliseconds(kPeerTimeout) * 4 / 10;
constexpr milliseconds kProbePatience = milliseconds(kPeerTimeout) * 3 / 20;

constexpr std::string_view kSettings = R"(
  SET DateStyle = 'ISO, MDY'; SET TimeZone = 'UTC'; SET IntervalStyle = postgres;
  SET extra_float_digits = 3; SET bytea_output = hex; SET quote_all_identifiers = off;
  SET standard_conforming_strings = on; SET array_nulls = on; SET xmloption = content;
  SET row_security = off; SET jit = off; SET client_min_messages = error;
  SET default_transaction_isolation = 'read committed'; SET default_transaction_read_only = off;
  SET statement_timeout = 0; SET idle_session_timeout = 0;)";

// Freshet's own commits change no user's data, so they need not wait for a standby.
constexpr std::string_view kSqlSettings =
    "SET search_path = pg_catalog; SET lock_timeout = '1s'; SET synchronous_commit = local;";

constexpr std::string_view kReplicationSettings =
    "SET lock_timeout = 0; SET wal_sender_timeout = '60s';";

// libpq learns of the system's signers only in version 16.
std::string SystemSigners() {
  const char* const file = std::getenv("SSL_CERT_FILE");
  return file != nullptr ? file : "/etc/ssl/certs/ca-certificates.crt";
}

std::map<std::string, std::string> LoginParameters(const Endpoint& endpoint, bool replication) {
  std::map<std::string, std::string> parameters = endpoint.options;
  parameters.insert({{"host", endpoint.host},
                     {"port", endpoint.port == 0 ? "" : std::to_string(endpoint.port)},
                     {"user", endpoint.user},
                     {"password", endpoint.ReadPassword()},
                     {"dbname", endpoint.database},
                     {"application_name", "freshet"}});
  // Only the URL, whose options come later and so win, can choose another default schema.
  parameters["options"].insert(0, "-c search_path=public ");
  parameters["client_encoding"] = "UTF8";
  parameters["replication"] = replication ? "database" : "false";
  if (const Tls& tls = endpoint.tls; tls.enabled) {
    parameters["sslmode"] = "verify-full";
    parameters["gssencmode"] = "disable";  // libpq would try it in place of TLS.
    parameters["sslrootcert"] = tls.ca_file.empty() ? SystemSigners() : tls.ca_file;
    parameters["sslcert"] = tls.cert_file;
    parameters["sslkey"] = tls.key_file;
  }
  return parameters;
}

bool PollSocket(int socket, int16_t events, milliseconds timeout) {
  pollfd watched{socket, events, 0};
  return poll(&watched, 1, static_cast<int>(timeout.count())) > 0;
}

Error ErrorOf(const Result& result, std::string& state, std::string& text) {
  const char* const code = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
  const char* const message = PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY);
  state = code == nullptr ? "" : code;
  text = message == nullptr ? PQresultErrorMessage(result.get()) : message;
  return StatementError(state, text);
}

}  // namespace

Connection::Connection(const Endpoint& endpoint, Mode mode)
    : Connection(endpoint, mode, std::nullopt) {}

bool Connection::TakesWrites(const Endpoint& endpoint) {
  Connection probe(endpoint, Mode::kSql, HostList::kProbeTimeout);
  return !probe.Query("SELECT pg_is_in_recovery()")[0].Bool();
}

// NOLINTBEGIN(misc-no-recursion): a probe is a Connection too, but it never probes.
Connection::Connection(Endpoint endpoint, Mode mode, std::optional<milliseconds> probe_patience)
    : endpoint_(std::move(endpoint)), probe_patience_(probe_patience) {
  LogIn(mode);
  Configure(mode);
}

void Connection::LogIn(Mode mode) {
  const auto parameters = LoginParameters(endpoint_, mode == Mode::kReplication);
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : parameters) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  handle_.reset(PQconnectStartParams(names.data(), values.data(), 0));
  PGconn* const handle = handle_.get();
  PQsetErrorVerbosity(handle, PQERRORS_VERBOSE);
  PQsetNoticeProcessor(handle, [](void* /*unused*/, const char* /*notice*/) {}, nullptr);

  const auto deadline = Clock::now() + patience();
  auto step = PQstatus(handle) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
  while (step != PGRES_POLLING_OK) {
    if (step == PGRES_POLLING_FAILED) throw LoginError(endpoint_, PQerrorMessage(handle));
    if (Clock::now() >= deadline) throw LoginError(endpoint_, "it does not answer");
    if (PollSocket(socket(), step == PGRES_POLLING_READING ? POLLIN : POLLOUT, kPollStep)) {
      step = PQconnectPoll(handle);
    }
  }
  PQsetnonblocking(handle, 1);
}

void Connection::Configure(Mode mode) {
  if (version() < kOldestVersion) {
    throw Error(ErrorKind::kConfig, fmt::format("PostgreSQL {} is too old", version()),
                fmt::format("upgrade to PostgreSQL {} or later", kOldestVersion));
  }
  std::string sql(kSettings);
  sql += mode == Mode::kSql ? kSqlSettings : kReplicationSettings;
  if (version() >= 17) sql += "SET transaction_timeout = 0;";
  // Such a database holds any bytes, and one that is not UTF-8 would stop the log for good.
  const char* const encoding = PQparameterStatus(handle_.get(), "server_encoding");
  if (encoding != nullptr && std::string_view(encoding) == "SQL_ASCII") {
    sql += "SET client_encoding = SQL_ASCII;";
  }
  Script(sql);
}

Result Connection::Query(const std::string& sql, const std::vector<std::string>& parameters) {
  std::vector<const char*> values(parameters.size());
  std::ranges::transform(parameters, values.begin(), &std::string::c_str);
  Sent(PQsendQueryParams(handle_.get(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                         values.data(), nullptr, nullptr, 0));
  return std::move(Finish().at(0));
}

Result Connection::QueryRows(const std::string& sql,
                             const std::function<void(const Result&)>& take) {
  const int status = PQsendQuery(handle_.get(), sql.c_str());
  PQsetSingleRowMode(handle_.get());
  Sent(status);
  return std::move(Finish(take).at(0));
}

Result Connection::Prepared(std::string_view sql) {
  auto found = prepared_.find(sql);
  if (found == prepared_.end()) {
    const std::string name = fmt::format("freshet_{}", prepared_.size());
    Sent(PQsendPrepare(handle_.get(), name.c_str(), std::string(sql).c_str(), 0, nullptr));
    Finish();
    found = prepared_.emplace(sql, name).first;
  }
  Sent(PQsendQueryPrepared(handle_.get(), found->second.c_str(), 0, nullptr, nullptr, nullptr, 0));
  return std::move(Finish().at(0));
}

std::vector<Result> Connection::Script(const std::string& sql) {
  Send(sql);
  return Finish();
}

void Connection::Send(const std::string& sql) { Sent(PQsendQuery(handle_.get(), sql.c_str())); }

void Connection::Sent(int status) {
  state_.clear();
  if (status != 1) ThrowLost();
  Heard();
  Flush();
}

void Connection::Flush() {
  while (const int status = PQflush(handle_.get())) {
    if (status < 0) ThrowLost();
    Wait(POLLIN | POLLOUT, kPollStep);
  }
}

bool Connection::Await(milliseconds timeout) {
  const auto deadline = Clock::now() + timeout;
  while (PQisBusy(handle_.get()) != 0) {
    if (Clock::now() >= deadline) return false;
    Wait(POLLIN, kPollStep);
  }
  return true;
}

std::vector<Result> Connection::Finish(const std::function<void(const Result&)>& take_row) {
  std::vector<Result> results;
  std::optional<Error> failure;
  while (true) {
    if (!Await(kPollStep)) continue;
    Result result(PQgetResult(handle_.get()));
    if (result.get() == nullptr) break;
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_SINGLE_TUPLE) {
      take_row(result);
      continue;
    }
    if (status == PGRES_COPY_IN) throw ConnectionLost("the server ended the stream");
    copying_ = status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH;
    if (copying_) break;
    if (status == PGRES_FATAL_ERROR && !failure) {
      failure = ErrorOf(result, state_, message_);
      if (failure->kind() == ErrorKind::kUnavailable) break;
    }
    results.push_back(std::move(result));
  }
  if (failure) throw Error(*failure);
  return results;
}

void Connection::CopyOut(const std::string& sql,
                         const std::function<void(std::string_view)>& take) {
  Script(sql);
  while (copying_) {
    if (const auto line = NextCopyData()) {
      take(*line);
    } else if (copying_) {
      Wait(POLLIN, kPollStep);
    }
  }
}

std::optional<std::string_view> Connection::NextCopyData() {
  char* data = nullptr;
  const int size = PQgetCopyData(handle_.get(), &data, 1);
  copy_data_.reset(data);
  if (size > 0) return std::string_view(data, static_cast<size_t>(size));
  if (size < -1) ThrowLost();
  if (size == -1) {
    copying_ = false;
    Finish();
  }
  return std::nullopt;
}

void Connection::PutCopyData(std::string_view bytes) {
  if (PQputCopyData(handle_.get(), bytes.data(), static_cast<int>(bytes.size())) != 1) ThrowLost();
  Flush();
}

void Connection::Receive() {
  // libpq may take part of a TLS record, and the socket would not show the rest.
  const auto* const tls = static_cast<const SSL*>(PQsslStruct(handle_.get(), "OpenSSL"));
  do {
    if (PQconsumeInput(handle_.get()) != 1) ThrowLost();
  } while (tls != nullptr && SSL_pending(tls) > 0);
}

void Connection::Wait(int16_t events, milliseconds timeout) {
  ExpectAnswer();
  if (PollSocket(socket(), events, timeout)) {
    Heard();
  } else {
    CheckAlive();
  }
  Receive();
}

void Connection::ExpectAnswer() {
  if (silent_since_) return;
  silent_since_ = Clock::now();
  probed_ = false;
}

void Connection::CheckAlive() {
  if (!silent_since_) return;
  const auto silence = Clock::now() - *silent_since_;
  if (silence >= kProbeAfter && !probed_) {
    probed_ = true;
    if (ServerIsWorking()) Heard();
  } else if (silence >= patience()) {
    throw ConnectionLost("the connection has gone silent");
  }
}

bool Connection::ServerIsWorking() const {
  if (probe_patience_) return false;
  try {
    Connection probe(endpoint_, Mode::kSql, kProbePatience);
    const Result working = probe.Query(
        "SELECT FROM pg_stat_activity WHERE pid = $1 AND state = 'active' "
        "AND coalesce(wait_event_type, '') NOT IN ('Client', 'Activity')",
        {std::to_string(PQbackendPID(handle_.get()))});
    return !working.empty();
  } catch (const Error&) {
    return false;
  }
}
// NOLINTEND(misc-no-recursion)

milliseconds Connection::patience() const {
  return probe_patience_.value_or(milliseconds(kPeerTimeout) * 8 / 10);
}

bool Connection::AppendLiteral(std::string_view text, std::string& sql) const {
  if (text.find('\0') != std::string_view::npos) return false;
  sql += '\'';
  const size_t start = sql.size();
  sql.resize(start + (2 * text.size()) + 1);
  int error = 0;
  sql.resize(start +
             PQescapeStringConn(handle_.get(), &sql[start], text.data(), text.size(), &error));
  sql += '\'';
  return error == 0;
}

std::string Connection::Literal(std::string_view text) const {
  std::string literal;
  if (!AppendLiteral(text, literal)) {
    throw Error(ErrorKind::kConfig, fmt::format("the name {} is not UTF-8 text", Printable(text)),
                "correct it in the config");
  }
  return literal;
}

void Connection::ThrowLost() const { throw ConnectionLost(PQerrorMessage(handle_.get())); }

}  // namespace freshet::postgres
