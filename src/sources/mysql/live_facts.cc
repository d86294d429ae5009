#include "sources/mysql/live_facts.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "sources/mysql/server_state.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

std::vector<std::string> Translate(Connection& connection, const std::string& charset,
                                   std::span<const std::string> characters) {
  std::vector<std::string> terms;
  for (const std::string& character : characters) {
    terms.push_back(fmt::format("CONVERT(CONVERT({} USING {}) USING utf8mb4) AS c",
                                BytesLiteral(character), QuoteName(charset)));
  }
  return connection.Query("SELECT " + Join(terms, ", ")).at(0);
}

}  // namespace

Charset& LiveFacts::CharsetOf(uint32_t collation_id) {
  if (const auto found = by_collation_.find(collation_id); found != by_collation_.end()) {
    return *found->second;
  }
  // Since MariaDB 10.10, COLLATIONS has no ids for those that several character sets share.
  const bool shared = connection_->flavor() == Flavor::kMariadb && connection_->version() >= 101000;
  const std::string name = connection_->QueryValue(
      fmt::format("SELECT character_set_name FROM information_schema.{} WHERE id = {}",
                  shared ? "collation_character_set_applicability" : "collations", collation_id));
  if (name.empty())
    ThrowCorrupt(fmt::format("text in collation {}, which is unknown", collation_id));
  const auto translate = [connection = connection_, name](std::span<const std::string> characters) {
    return Translate(*connection, name, characters);
  };
  Charset& charset = charsets_.try_emplace(name, name, translate).first->second;
  by_collation_[collation_id] = &charset;
  return charset;
}

bool LiveFacts::MayHoldCode(const std::set<std::string>& names) {
  constexpr size_t kMaxNames = 256;
  if (names.size() > kMaxNames || !SeesAllCode()) return true;
  if (holds_code_.size() > kMaxNames) holds_code_.clear();
  return std::ranges::any_of(names, [&](const std::string& name) {
    if (!holds_code_.contains(name)) {
      const bool holds = !name.empty() && AskWhetherHoldsCode(name);
      holds_code_[name] = holds;
      if (!holds) TrustUntilNow();
    }
    return holds_code_[name];
  });
}

void LiveFacts::TrustUntilNow() { trusted_until_ = ReadEndOfLog(*connection_).offset; }

// The catalog hides triggers and functions from an account that may not use them.
bool LiveFacts::SeesAllCode() {
  if (sees_all_code_) return *sees_all_code_;
  bool granted = false;
  bool revoked = false;
  for (const TextRow& row : connection_->Query("SHOW GRANTS")) {
    const std::string_view grant = row.at(0);
    const size_t scope = grant.find(" ON ");
    const auto has = [&](std::string_view privilege) { return grant.find(privilege) < scope; };
    revoked |= grant.starts_with("REVOKE");
    granted |= scope != std::string_view::npos && grant.substr(scope).starts_with(" ON *.* ") &&
               (has("ALL PRIVILEGES") || (has("TRIGGER") && has("EXECUTE")));
  }
  return sees_all_code_.emplace(granted && !revoked);
}

bool LiveFacts::AskWhetherHoldsCode(const std::string& database) {
  try {
    const std::string found = connection_->QueryValue(fmt::format(
        "SELECT 1 FROM information_schema.triggers WHERE event_object_schema = {0} UNION "
        "SELECT 1 FROM information_schema.views WHERE table_schema = {0} UNION "
        "SELECT 1 FROM information_schema.routines "
        "WHERE routine_schema = {0} AND routine_type <> 'PROCEDURE'",
        TextLiteral(database)));
    return !found.empty() || connection_->HasWarnings();  // It warns of what it had to skip.
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable) throw;
    return true;
  }
}

}  // namespace freshet::mysql
