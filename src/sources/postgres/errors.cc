#include "sources/postgres/errors.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>

#include "core/primary.h"
#include "core/text.h"

namespace freshet::postgres {
namespace {

constexpr const char* kCheckServer = "check that PostgreSQL is running and can be reached";

std::string_view FirstLine(std::string_view text) { return Trim(text.substr(0, text.find('\n'))); }

bool HasPrefix(std::string_view state, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return state.starts_with(prefix); });
}

struct LoginFault {
  std::string_view sign;
  const char* cure;
};

// libpq reports a failed login only as text, with the server's SQLSTATE inside if there is one.
constexpr std::array<LoginFault, 14> kLoginFaults{{
    {" 28P01: ", "correct the user and password of the source"},
    {"no password supplied", "put the password in the source's URL, or give password_file"},
    {"client certificate", "give `cert_file` and `key_file` in the source's `tls`"},
    {" 28000: ",
     "correct the user or the `tls` of the source, or let it log in by a line in pg_hba.conf"},
    {" 3D000: ", "correct the database name in the source's URL"},
    {" 42501: ", "grant the user CONNECT on the database, and run ALTER ROLE ... REPLICATION"},
    {" 22023: ", "correct `options` in the source's URL"},
    {" 42704: ", "correct `options` in the source's URL"},
    {"invalid connection option", "use only libpq's connection parameters in the source's URL"},
    {" value: \"", "correct that parameter in the source's URL"},
    {"does not support SSL", "set ssl = on in the server, and give it a certificate"},
    {"private key", "give a `key_file` in PEM, with no passphrase, that only its owner may read"},
    {"certificate", kDatabaseTlsCure},
    {" alert ", kDatabaseTlsCure},
}};

}  // namespace

Error StatementError(std::string_view state, std::string_view message) {
  if (state.empty() || HasPrefix(state, {"08", "53", "57", "58", "25006"})) {
    return ConnectionLost(message);
  }
  if (HasPrefix(state, {"22", "P0"})) {
    return {ErrorKind::kRejected, fmt::format("PostgreSQL refused a value (SQLSTATE {})", state),
            "see the server's log for the value"};
  }
  const std::string cause = fmt::format("PostgreSQL: {} (SQLSTATE {})", FirstLine(message), state);
  if (HasPrefix(state, {"55P03", "40", kObjectInUse})) {
    return {ErrorKind::kBusy, cause, "let the transaction that holds the lock end"};
  }
  if (HasPrefix(state, {"42P01", "42703", "3F000", kUndefinedObject})) {
    return {ErrorKind::kSchemaChanged, cause, "make the config agree with the database's schema"};
  }
  if (HasPrefix(state, {"42501", kWrongState})) {
    return {ErrorKind::kConfig, cause, "run `freshet check` for the statement that fixes it"};
  }
  return {ErrorKind::kRejected, cause, "see the server's log for the statement"};
}

Error LoginError(const Endpoint& endpoint, std::string_view message) {
  const auto cause = [&](std::string_view line) {
    return fmt::format("cannot connect to PostgreSQL at {}: {}", endpoint.Address(), Trim(line));
  };
  for (const LoginFault& fault : kLoginFaults) {
    for (const std::string_view line : Split(message, '\n')) {
      if (line.find(fault.sign) != std::string_view::npos) {
        return {ErrorKind::kConfig, cause(line), fault.cure};
      }
    }
  }
  return {ErrorKind::kUnavailable, cause(FirstLine(message)), kCheckServer};
}

Error ConnectionLost(std::string_view reason) {
  return {ErrorKind::kUnavailable, fmt::format("PostgreSQL is unavailable: {}", FirstLine(reason)),
          kCheckServer};
}

}  // namespace freshet::postgres
