#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/reads/barriers.h"
#include "gateway/reads/read_services.h"
#include "gateway/writes/job.h"
#include "gateway/writes/queue_overlay.h"
#include "gateway/writes/write_behind.h"
#include "gateway/writes/write_through.h"

namespace freshet::gateway {

// Takes the commands that write the rows of entries with `write`, and MULTI blocks of them. Other
// writes to mapped keys are left to be refused.
class WriteHandler final : public Handler, private Origin {
 public:
  WriteHandler(Worker& worker, ReadServices& services, WriteThrough& through, WriteBehind& behind);

  bool Concerns(const Command& command) override;
  bool Take(Request& request) override;
  void EndTurn() override;

 private:
  // What the keys of a command or a block ask for.
  enum class Claim : uint8_t { kNone, kThrough, kBehind, kMixed, kDormant };

  Claim ClaimOf(const Command& command, const Plan& plan) const;
  Claim ClaimOf(const Request& request, const Plan& plan) const;
  void Authorize(Request& request, size_t from);
  void Admit(Request& request, bool catalog_is_new);
  void Dispatch(Request& request, Claim claim);
  void AwaitCatalog(Request& request);
  void Return(std::vector<Job> jobs) override;
  void Acknowledge(std::vector<Job>& jobs);

  Worker& worker_;
  ReadServices& services_;
  WriteThrough& through_;
  WriteBehind& behind_;
  const std::shared_ptr<Mailbox> mailbox_;
  const int db_;
  ScopeCache scopes_;
  Barriers barriers_;
  std::shared_ptr<TurnMemory> memory_;
  std::vector<ClientWrite> writes_;
  std::vector<Job> through_jobs_;
  std::vector<Job> behind_jobs_;
  // By session: a request that waits for the catalog to be read again, and those behind it.
  absl::flat_hash_map<uint64_t, std::vector<Request*>> held_;
};

}  // namespace freshet::gateway
