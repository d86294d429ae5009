#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

struct sqlite3;
struct sqlite3_stmt;

// SQLite for one thread at a time. Failures are thrown as Error, with no bound value in them.
namespace freshet::history {

class Connection;

// Bound as NULL if it is empty.
struct OrNull {
  std::string_view text;
};

struct Blob {
  std::string_view bytes;
};

// One run of a statement. It does not copy the text bound to it.
class Rows {
 public:
  Rows(Connection& connection, sqlite3_stmt* statement)
      : connection_(connection), statement_(statement) {}
  Rows(Rows&& other) noexcept
      : connection_(other.connection_), statement_(std::exchange(other.statement_, nullptr)) {}
  ~Rows();

  // Each binds the next parameter.
  void Bind(int64_t value);
  void Bind(std::string_view text);
  void Bind(const char* text) { Bind(std::string_view(text)); }
  void Bind(OrNull value);
  void Bind(const std::string_view* text);  // Null for NULL.
  void Bind(Blob value);

  bool Next();

  bool IsNull(int column) const;
  int64_t Integer(int column) const;
  std::string_view Text(int column) const;  // Until the next step. Empty for NULL.

 private:
  Connection& connection_;
  sqlite3_stmt* statement_;
  int bound_ = 0;
};

class Connection {
 public:
  // The file must exist. It is opened for reading alone if it cannot be written.
  Connection(std::string path, std::chrono::milliseconds patience);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // `sql` is a constant, prepared once and found again by its address. Only one run of it may be
  // open at a time.
  template <typename... Values>
  Rows Query(const char* sql, const Values&... values) {
    Rows rows(*this, Prepared(sql));
    (rows.Bind(values), ...);
    return rows;
  }

  // Returns how many rows it changed.
  template <typename... Values>
  int64_t Run(const char* sql, const Values&... values) {
    Query(sql, values...).Next();
    return Changes();
  }

  // The first column of the first row; zero for NULL or no row.
  template <typename... Values>
  int64_t Integer(const char* sql, const Values&... values) {
    Rows rows = Query(sql, values...);
    return rows.Next() ? rows.Integer(0) : 0;
  }

  void Execute(const std::string& script);

  // How long to wait for a lock. Returns what it was.
  std::chrono::milliseconds SetPatience(std::chrono::milliseconds patience);
  // Whether the path no longer names the file that is open.
  bool Moved() const;

  sqlite3* handle() const { return handle_.get(); }
  const std::string& path() const { return path_; }

  [[noreturn]] void Fail(int code) const;

 private:
  sqlite3_stmt* Prepared(const char* sql);
  int64_t Changes() const;

  std::string path_;
  std::chrono::milliseconds patience_{0};
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::map<const char*, sqlite3_stmt*> statements_;
};

// Rolled back unless it is committed.
class Transaction {
 public:
  enum class Mode : uint8_t { kRead, kWrite };

  Transaction(Connection& connection, Mode mode);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  void Commit() { connection_.Run("COMMIT"); }

 private:
  Connection& connection_;
};

}  // namespace freshet::history
