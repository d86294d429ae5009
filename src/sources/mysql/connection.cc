#include "sources/mysql/connection.h"

#include <errmsg.h>
#include <fmt/core.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <sys/socket.h>

#include <cerrno>
#include <new>
#include <system_error>

#include "core/primary.h"
#include "core/text.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

constexpr uint16_t kDefaultPort = 3306;

struct Remedy {
  ErrorKind kind;
  std::string_view cure;
};

Remedy RemedyFor(uint32_t number) {
  constexpr uint32_t kMysqlAccountLocked = 3118;
  constexpr uint32_t kMysqlSecureTransportRequired = 3159;
  constexpr uint32_t kMysqlIdleTimeout = 4031;
  switch (number) {
    case ER_ACCESS_DENIED_ERROR:
    case ER_ACCESS_DENIED_NO_PASSWORD_ERROR:
    case ER_HOST_NOT_PRIVILEGED:
    case ER_NOT_SUPPORTED_AUTH_MODE:
    case ER_MUST_CHANGE_PASSWORD:
    case ER_MUST_CHANGE_PASSWORD_LOGIN:
    case ER_ACCOUNT_HAS_BEEN_LOCKED:
    case kMysqlAccountLocked:
    case CR_AUTH_PLUGIN_CANNOT_LOAD:
      return {ErrorKind::kConfig,
              "check the user and password in the source URL, and that the account may log in "
              "from this host; if it requires TLS or a client certificate, set the source's `tls`"};
    case kMysqlSecureTransportRequired:
      return {ErrorKind::kConfig,
              "add `tls: true` to the source, or ?ssl-mode=VERIFY_IDENTITY to its URL"};
    case ER_BAD_DB_ERROR:
      return {ErrorKind::kConfig, "end the source URL with the name of an existing database"};
    case ER_DBACCESS_DENIED_ERROR:
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
    case ER_SPECIFIC_ACCESS_DENIED_ERROR:
      return {ErrorKind::kConfig, "run `freshet check`, which prints the GRANT that is missing"};
    case ER_LOCK_WAIT_TIMEOUT:
    case ER_LOCK_DEADLOCK:
      return {ErrorKind::kBusy, "end the transaction or the LOCK TABLES that holds the lock"};
    case ER_NO_SUCH_TABLE:
    case ER_BAD_FIELD_ERROR:
    case ER_TABLE_DEF_CHANGED:
    case ER_KEY_DOES_NOT_EXISTS:
    case ER_TABLESPACE_DISCARDED:
      return {ErrorKind::kSchemaChanged,
              "restore the table or column, or take it out of the config"};
    case ER_CON_COUNT_ERROR:
    case ER_TOO_MANY_USER_CONNECTIONS:
    case ER_USER_LIMIT_REACHED:
      return {ErrorKind::kUnavailable, "raise max_connections, or the account's own limits"};
    case ER_SERVER_SHUTDOWN:
    case ER_QUERY_INTERRUPTED:
    case ER_CONNECTION_KILLED:
    case ER_NET_PACKET_TOO_LARGE:
    case kMysqlIdleTimeout:
      break;
    default:
      if (IS_MYSQL_ERROR(number) || IS_MARIADB_ERROR(number)) break;  // The library's own.
      return {ErrorKind::kRejected, "look this error number up in the server's manual"};
  }
  return {ErrorKind::kUnavailable, "check that the database is running and can be reached"};
}

// Servers quote the values and the SQL that they complain about.
std::string WithoutQuotations(std::string_view message) {
  const size_t first = message.find_first_of("'\"");
  return first == std::string_view::npos ? std::string(message)
                                         : std::string(message.substr(0, first)) + "...";
}

}  // namespace

void Result::Free::operator()(st_mysql_res* result) const { mysql_free_result(result); }

bool Result::Next() {
  if (!result_) return false;
  row_ = mysql_fetch_row(result_.get());
  if (row_ == nullptr) {
    if (mysql_errno(connection_->handle_.get()) != 0) connection_->ThrowLastFailure();
    return false;
  }
  lengths_ = mysql_fetch_lengths(result_.get());
  return true;
}

size_t Result::width() const { return result_ ? mysql_num_fields(result_.get()) : 0; }

const MYSQL_FIELD& Result::FieldOf(size_t column) const {
  return mysql_fetch_fields(result_.get())[column];
}

std::string_view Result::NameOf(size_t column) const {
  return mysql_fetch_fields(result_.get())[column].name;
}

bool Result::IsNumeric(size_t column) const {
  const enum_field_types type = mysql_fetch_fields(result_.get())[column].type;
  return IS_NUM(type) || type == MYSQL_TYPE_BIT;
}

bool Result::IsMarkedJson(size_t column) const {
  MARIADB_CONST_STRING format{};
  mariadb_field_attr(&format, &mysql_fetch_fields(result_.get())[column],
                     MARIADB_FIELD_ATTR_FORMAT_NAME);
  return std::string_view(format.str, format.length) == "json";
}

void Connection::Close::operator()(st_mysql* handle) const { mysql_close(handle); }

Connection::Connection(const Endpoint& endpoint, std::chrono::seconds timeout)
    : handle_(mysql_init(nullptr)) {
  if (!handle_) throw std::bad_alloc();
  Endpoint target = endpoint;
  if (target.port == 0) target.port = kDefaultPort;
  address_ = target.Address();
  SetOptions(timeout);
  if (target.tls.enabled) RequireTls(*handle_, target.tls);
  if (mysql_real_connect(handle_.get(), target.host.c_str(), target.user.c_str(),
                         target.ReadPassword().c_str(), target.database.c_str(), target.port,
                         nullptr, CLIENT_FOUND_ROWS) == nullptr) {
    const Error error = Failure(mysql_errno(handle_.get()), mysql_error(handle_.get()));
    if (last_error_ == ER_DBACCESS_DENIED_ERROR) {
      throw Error(ErrorKind::kConfig, error.cause(),
                  fmt::format("check the database's name, then GRANT SELECT ON {}.* TO {};",
                              QuoteName(target.database), QuoteName(target.user)));
    }
    if (last_error_ == CR_SSL_CONNECTION_ERROR && IsTlsMisconfigured(last_message_)) {
      throw Error(ErrorKind::kConfig, error.cause(), kDatabaseTlsCure);
    }
    if (error.kind() == ErrorKind::kConfig) throw Error(error);
    throw Error(ErrorKind::kUnavailable, error.cause(), error.cure());
  }
  flavor_ = mariadb_connection(handle_.get()) != 0 ? Flavor::kMariadb : Flavor::kMysql;
  version_ = static_cast<uint32_t>(mysql_get_server_version(handle_.get()));
  SetUpSession();
}

void Connection::SetOptions(std::chrono::seconds timeout) {
  const auto timeout_seconds = static_cast<unsigned>(timeout.count());
  const unsigned protocol = MYSQL_PROTOCOL_TCP;  // Or else `localhost` means a socket file.
  const unsigned off = 0;
  const size_t max_packet_bytes = kMaxEventBytes;
  MYSQL* const handle = handle_.get();
  mysql_options(handle, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_options(handle, MYSQL_OPT_CONNECT_TIMEOUT, &timeout_seconds);
  mysql_options(handle, MYSQL_OPT_READ_TIMEOUT, &timeout_seconds);
  mysql_options(handle, MYSQL_OPT_WRITE_TIMEOUT, &timeout_seconds);
  mysql_options(handle, MYSQL_OPT_LOCAL_INFILE, &off);  // It lets a server read our files.
  mysql_options(handle, MYSQL_OPT_MAX_ALLOWED_PACKET, &max_packet_bytes);
  mysql_options(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_options4(handle, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "freshet");
}

void Connection::SetUpSession() {
  // A reader that waits for its gate or its sink leaves the stream unread, hence net_write_timeout.
  // ALLOW_INVALID_DATES lets a query name any date that a table can hold.
  Query(fmt::format(
      "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', autocommit = 1, "
      "lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, wait_timeout = 2000000, "
      "net_write_timeout = 3600, sql_select_limit = 18446744073709551615, sql_big_selects = 1, "
      "sql_auto_is_null = 0, sql_quote_show_create = 1, max_sort_length = 8192, {}",
      flavor_ == Flavor::kMariadb
          ? "max_statement_time = 0 /*M!100304 , system_versioning_asof = DEFAULT */ /*M!100318 , "
            "in_predicate_conversion_threshold = 0 */"
          : "max_execution_time = 0, range_optimizer_max_mem_size = 0 /*!80003 , "
            "information_schema_stats_expiry = 0 */"));
  Query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
}

Result Connection::Stream(std::string_view sql) {
  if (mysql_real_query(handle_.get(), sql.data(), sql.size()) != 0) ThrowLastFailure();
  return TakeResult();
}

void Connection::AllowScripts() {
  if (mysql_set_server_option(handle_.get(), MYSQL_OPTION_MULTI_STATEMENTS_ON) != 0)
    ThrowLastFailure();
}

Result Connection::NextResult() {
  if (mysql_next_result(handle_.get()) != 0) ThrowLastFailure();
  return TakeResult();
}

Result Connection::TakeResult() {
  Result result(*this, mysql_use_result(handle_.get()));
  if (!result.result_ && mysql_field_count(handle_.get()) != 0) ThrowLastFailure();
  return result;
}

std::vector<TextRow> Connection::Query(std::string_view sql) { return RowsOf(Stream(sql)); }

std::vector<TextRow> RowsOf(Result result) {
  std::vector<TextRow> rows;
  while (result.Next()) {
    TextRow& row = rows.emplace_back(result.width());
    for (size_t i = 0; i < row.size(); ++i) row[i] = result[i].text();
  }
  return rows;
}

std::string Connection::QueryValue(std::string_view sql) {
  const std::vector<TextRow> rows = Query(sql);
  return rows.empty() ? std::string() : rows[0].at(0);
}

bool Connection::HasWarnings() const { return mysql_warning_count(handle_.get()) > 0; }

size_t Connection::MatchedRows() const { return mysql_affected_rows(handle_.get()); }

void Connection::StartStream(uint8_t command, std::string_view arguments) {
  if (handle_->methods->db_command(handle_.get(), static_cast<enum_server_command>(command),
                                   arguments.data(), arguments.size(), 1, nullptr) != 0) {
    ThrowLastFailure();
  }
  if (mysql_get_ssl_cipher(handle_.get()) != nullptr) tls_stream_.emplace(*handle_);
}

// The library would read 16 KB at a time, copy each packet, and not say whether more has arrived.
size_t Connection::Receive(std::span<char> buffer) {
  if (tls_stream_) {
    if (const std::optional<size_t> got = tls_stream_->Read(buffer)) return *got;
    throw Failure(CR_SERVER_LOST, "the connection was closed");
  }
  const ssize_t got = recv(socket(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (got > 0) return got;
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  throw Failure(CR_SERVER_LOST,
                got == 0 ? "the connection was closed" : std::generic_category().message(errno));
}

int Connection::socket() const { return mysql_get_socket(handle_.get()); }

Error Connection::Failure(uint32_t number, std::string_view message) {
  last_error_ = number;
  last_message_ = message;
  const Remedy remedy = RemedyFor(number);
  const std::string text =
      remedy.kind == ErrorKind::kRejected ? WithoutQuotations(message) : std::string(message);
  return {remedy.kind, fmt::format("the database at {}: {} (error {})", address_, text, number),
          std::string(remedy.cure)};
}

void Connection::ThrowLastFailure() {
  throw Failure(mysql_errno(handle_.get()), mysql_error(handle_.get()));
}

std::string QuoteName(std::string_view name) {
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + "`";
}

std::string QuoteName(const TableName& name) {
  return QuoteName(name.database) + "." + QuoteName(name.table);
}

std::string BytesLiteral(std::string_view bytes) { return "X'" + Hex(bytes) + "'"; }

std::string TextLiteral(std::string_view utf8) { return "_utf8mb4 " + BytesLiteral(utf8); }

}  // namespace freshet::mysql
