#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "pipeline/context.h"
#include "pipeline/exchange.h"
#include "pipeline/ledger.h"
#include "pipeline/stale_rows.h"
#include "pipeline/verifier.h"

namespace freshet {

// Runs requested verifications in turn, inside a running pipeline. Those that are not done at
// destruction are abandoned.
class VerifyQueue final : public Job {
 public:
  // `check_catalog` throws if DDL has outdated the plan, which would look like drift.
  VerifyQueue(Context& context, Ledger& ledger, const StaleRows& stale, const Documents& documents,
              Exchange& exchange, std::function<void()> check_catalog)
      : context_(context),
        ledger_(ledger),
        stale_(stale),
        documents_(documents),
        exchange_(exchange),
        check_catalog_(std::move(check_catalog)) {}
  ~VerifyQueue() override;
  VerifyQueue(const VerifyQueue&) = delete;
  VerifyQueue& operator=(const VerifyQueue&) = delete;

  void Add(VerifyRequest request) { requests_.push_back(std::move(request)); }
  bool empty() const { return requests_.empty(); }

  bool Begin() override;
  bool Finish(const Position* position) override;

 private:
  bool Judges(const View& view, Row row) const;

  Context& context_;
  Ledger& ledger_;
  const StaleRows& stale_;
  const Documents& documents_;
  Exchange& exchange_;
  std::function<void()> check_catalog_;
  std::deque<VerifyRequest> requests_;
  std::optional<Verifier> verifier_;
  std::vector<uint64_t> ready_from_;  // When it began.
};

}  // namespace freshet
