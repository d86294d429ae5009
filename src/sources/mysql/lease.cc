#include "sources/mysql/lease.h"

#include <fmt/core.h>

#include "core/text.h"
#include "sources/mysql/connection.h"

namespace freshet::mysql {
namespace {

class NamedLock final : public Lease {
 public:
  // Names belong to the whole server, and have at most 64 characters.
  NamedLock(const Endpoint& endpoint, const std::string& pipeline)
      : connection_(endpoint), name_("freshet_" + HashHex(Pack({endpoint.database, pipeline}))) {
    connection_.Query(fmt::format("SET wait_timeout = {}", kLife.count()));
  }

  bool Hold() override {
    held_ = connection_.QueryValue(held_ ? "SELECT 1"
                                         : fmt::format("SELECT GET_LOCK('{}', 0)", name_)) == "1";
    return held_;
  }

 private:
  Connection connection_;
  std::string name_;
  bool held_ = false;
};

}  // namespace

std::unique_ptr<Lease> OpenMysqlLease(const Endpoint& endpoint, const std::string& pipeline) {
  return std::make_unique<NamedLock>(endpoint, pipeline);
}

}  // namespace freshet::mysql
