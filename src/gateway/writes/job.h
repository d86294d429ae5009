#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/writes/row_write.h"
#include "views/plan.h"

namespace freshet::gateway {

// A plan, and the Scope of each of its views. Immutable.
struct Scopes {
  explicit Scopes(std::shared_ptr<const Plan> from);

  // Null if the view is of another plan.
  const Scope* Find(const View& view) const {
    return view.id < of_view.size() && &plan->views[view.id] == &view ? &of_view[view.id] : nullptr;
  }

  std::shared_ptr<const Plan> plan;
  std::vector<Scope> of_view;
};

// What Redis replies to a write.
enum class ReplyForm : uint8_t {
  kOk,
  kOkIfApplied,
  kApplied,  // How many of the command's writes were.
  kNewFields,
  kClearedFields,
  kInteger,
  kDecimal,
  kOldValue,
};

struct ClientWrite : RowWrite {
  const View* view = nullptr;
  std::string_view key;
  ReplyForm form = ReplyForm::kOk;
  bool ends_command = true;  // False if the next write is of the same command.
};

// What the writes that a loop takes in one turn point to, besides their requests.
struct TurnMemory {
  std::shared_ptr<const Scopes> scopes;
  Arena arena;
};

struct Job;

// The loop that a job came from.
class Origin {
 public:
  virtual ~Origin() = default;

  // Takes jobs back with their replies. For any thread.
  virtual void Return(std::vector<Job> jobs) = 0;
};

// One request's writes, away from their loop.
struct Job {
  Origin* origin = nullptr;
  Request* request = nullptr;  // For the origin's use only.
  std::shared_ptr<TurnMemory> memory;
  std::span<ClientWrite> writes;
  uint64_t session = 0;
  int protocol = 2;
  bool is_block = false;
  size_t bytes = 0;
  Clock::time_point arrived;

  std::string reply;
  bool committed = false;  // Or it may have been. The reply must wait for Redis to have the change.

  // Sets the reply from the outcomes of the writes.
  void Succeed();
  void Fail(const Error& error);
};

// Hands each job to its origin, and empties `jobs`.
void ReturnJobs(std::vector<Job>& jobs);

// The error as a reply. Its code is TRYAGAIN if the same request may succeed later.
std::string ErrorReplyFor(const Error& error, bool is_block = false);

}  // namespace freshet::gateway
