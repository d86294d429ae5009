#include "sources/mysql/lease.h"

#include <fmt/core.h>

#include "core/text.h"
#include "sources/mysql/server_state.h"

namespace freshet::mysql {
namespace {

class NamedLock final : public Lease {
 public:
  // Names belong to the whole server, and have at most 64 characters.
  NamedLock(const Primary& primary, const std::string& pipeline)
      : primary_(primary),
        connection_(primary.endpoint()),
        name_("freshet_" + HashHex(Pack({primary.endpoint().database, pipeline}))) {
    connection_.Query(fmt::format("SET wait_timeout = {}", kLife.count()));
  }

  bool Hold() override {
    RequirePrimary(primary_, connection_);
    held_ = connection_.QueryValue(held_ ? "SELECT 1"
                                         : fmt::format("SELECT GET_LOCK('{}', 0)", name_)) == "1";
    return held_;
  }

 private:
  Primary primary_;
  Connection connection_;
  std::string name_;
  bool held_ = false;
};

}  // namespace

std::unique_ptr<Lease> OpenMysqlLease(const Primary& primary, const std::string& pipeline) {
  return std::make_unique<NamedLock>(primary, pipeline);
}

}  // namespace freshet::mysql
