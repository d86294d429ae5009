#include "sources/postgres/lease.h"

#include <fmt/core.h>

#include "core/text.h"
#include "sources/postgres/connection.h"

namespace freshet::postgres {
namespace {

class AdvisoryLock final : public Lease {
 public:
  AdvisoryLock(const Primary& primary, const std::string& pipeline)
      : primary_(primary),
        connection_(primary.endpoint()),
        key_(std::to_string(static_cast<int64_t>(Hash("freshet_" + pipeline)))) {
    connection_.Script(fmt::format("SET idle_session_timeout = '{}s'", kLife.count()));
  }

  bool Hold() override {
    primary_.Require();
    const Result held = held_ ? connection_.Query("SELECT true")
                              : connection_.Query("SELECT pg_try_advisory_lock($1::int8)", {key_});
    held_ = held[0].Bool();
    return held_;
  }

 private:
  Primary primary_;
  Connection connection_;
  std::string key_;
  bool held_ = false;
};

}  // namespace

std::unique_ptr<Lease> OpenPostgresLease(const Primary& primary, const std::string& pipeline) {
  return std::make_unique<AdvisoryLock>(primary, pipeline);
}

}  // namespace freshet::postgres
