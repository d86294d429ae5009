#pragma once

#include <map>
#include <optional>
#include <string>

#include "sources/mysql/connection.h"
#include "sources/mysql/position.h"
#include "sources/mysql/server_facts.h"

namespace freshet::mysql {

// Asks the server, and remembers its answers.
class LiveFacts final : public ServerFacts {
 public:
  // `connection` must outlive this object.
  explicit LiveFacts(Connection& connection) : connection_(&connection) {}

  Charset& CharsetOf(uint32_t collation_id) override;
  bool MayHoldCode(const std::set<std::string>& names) override;

  // Call when DDL has passed.
  void ForgetCode() { holds_code_.clear(); }

  // MayHoldCode() sees the catalog of now, not of the statement's time. So DDL before this offset
  // may have removed a trigger that the statement fired.
  LogOffset trusted_until() const { return trusted_until_; }
  void TrustUntilNow();

 private:
  bool SeesAllCode();
  bool AskWhetherHoldsCode(const std::string& database);

  Connection* connection_;
  std::map<uint32_t, Charset*> by_collation_;
  std::map<std::string, Charset> charsets_;
  std::optional<bool> sees_all_code_;
  std::map<std::string, bool> holds_code_;
  LogOffset trusted_until_;
};

}  // namespace freshet::mysql
