#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/endpoint.h"
#include "core/error.h"
#include "core/row.h"
#include "core/source.h"
#include "sources/mysql/detail.h"
#include "sources/mysql/tls.h"

// NOLINTBEGIN(readability-identifier-naming): the client library names these.
struct st_mysql;
struct st_mysql_field;
struct st_mysql_res;
// NOLINTEND(readability-identifier-naming)

namespace freshet::mysql {

class Connection;

// The rows of a query as they arrive. The connection runs nothing else while this lives.
class Result {
 public:
  // Moves to the next row, if there is one. Cells last until the next call.
  bool Next();
  size_t width() const;
  Cell operator[](size_t column) const {
    return row_[column] == nullptr ? Cell::Null() : Cell({row_[column], lengths_[column]});
  }

  const st_mysql_field& FieldOf(size_t column) const;
  std::string_view NameOf(size_t column) const;
  bool IsNumeric(size_t column) const;
  // Whether MariaDB marks the column as JSON, which it stores as text.
  bool IsMarkedJson(size_t column) const;

 private:
  friend class Connection;

  struct Free {
    void operator()(st_mysql_res* result) const;
  };

  Result(Connection& connection, st_mysql_res* result)
      : connection_(&connection), result_(result) {}

  Connection* connection_;
  std::unique_ptr<st_mysql_res, Free> result_;  // Null if the statement returns no rows.
  char** row_ = nullptr;
  const unsigned long* lengths_ = nullptr;
};

using TextRow = std::vector<std::string>;  // NULL reads as empty.
std::vector<TextRow> RowsOf(Result result);

// One blocking connection, in UTF-8, UTC and autocommit, whatever the server's defaults are. Every
// call throws Error, and gives up on a silent server after `timeout`.
class Connection {
 public:
  explicit Connection(const Endpoint& endpoint, std::chrono::seconds timeout = kPeerTimeout);

  Flavor flavor() const { return flavor_; }
  // 80402 for 8.4.2.
  uint32_t version() const { return version_; }
  // The server's number for the failure that was last thrown.
  uint32_t last_error() const { return last_error_; }
  // Its text, which may quote a row's values.
  const std::string& last_message() const { return last_message_; }

  Result Stream(std::string_view sql);
  std::vector<TextRow> Query(std::string_view sql);
  // The first column of the first row; empty if there is none.
  std::string QueryValue(std::string_view sql);
  // Lets Stream() take several statements. It gives the first one's result, and NextResult() each
  // of the others', all of which must be taken. One that fails is the last to run.
  void AllowScripts();
  Result NextResult();
  // Of the last statement.
  bool HasWarnings() const;
  size_t MatchedRows() const;

  // Sends a command whose reply is a stream. From then on, only the two calls below are usable.
  void StartStream(uint8_t command, std::string_view arguments);
  // Does not wait. Returns 0 if nothing has arrived; only then is it of use to wait on socket().
  size_t Receive(std::span<char> buffer);
  int socket() const;

  // The error for a failure that the server or the client library reports.
  Error Failure(uint32_t number, std::string_view message);

 private:
  friend class Result;

  struct Close {
    void operator()(st_mysql* handle) const;
  };

  void SetOptions(std::chrono::seconds timeout);
  void SetUpSession();
  Result TakeResult();
  [[noreturn]] void ThrowLastFailure();

  std::string address_;
  std::unique_ptr<st_mysql, Close> handle_;
  std::optional<TlsReader> tls_stream_;
  Flavor flavor_ = Flavor::kMysql;
  uint32_t version_ = 0;
  uint32_t last_error_ = 0;
  std::string last_message_;
};

// Parts of SQL text. No sql_mode or character set can make them read as anything else.
std::string QuoteName(std::string_view name);
std::string QuoteName(const TableName& name);
std::string BytesLiteral(std::string_view bytes);
std::string TextLiteral(std::string_view utf8);

}  // namespace freshet::mysql
