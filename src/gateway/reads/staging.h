#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/reads/finder.h"
#include "gateway/reads/read.h"
#include "gateway/reads/upkeep.h"

namespace freshet::gateway {

inline constexpr std::string_view kNotStaged =
    "-TRYAGAIN Redis must run this command itself, and is not known to hold its mapped keys now; "
    "retry, and see `freshet status`\r\n";

// What a command does to a mapped key that it names.
enum class Use : uint8_t { kRead, kExpire, kDelete, kWrite };

Use UseOf(const Command& command, const KeyArg& key);

// A request on mapped keys that Redis must run itself: a script, a MULTI block, DEL, EXPIRE, or a
// read that has no Answer. It refuses writes, gets the rows that are read into Redis, forwards the
// request, and sees to the keys that must come back. Its callbacks keep it alive.
class Staging : public std::enable_shared_from_this<Staging> {
 public:
  // `request` has begun.
  Staging(Finder& finder, Upkeep& upkeep, Reads& reads, Overlay* overlay, Request& request);

  void Start();

 private:
  struct Item {
    const Command* command = nullptr;
    Target target;
    Use use = Use::kRead;
    bool absent = false;    // The database has no row for it.
    bool followed = false;  // An EXISTS follows the request on its connection.

    bool deletes_set() const { return use == Use::kDelete && target.is_set(); }
  };

  using Step = void (Staging::*)();

  void Classify();
  std::string Refusal() const;
  void Check();
  void Refuse() { Fail(refusal_); }
  void FlushOverlay();
  void AwaitFreshness();
  bool Fresh() const;
  void Probe();
  void LoadMissing();
  void AwaitStored();
  void Run();
  void Send();
  void CountSets();
  void DeleteAllButSets(int64_t sets);
  void CheckPresence(bool as_client);
  void CheckSets();
  void Conclude();
  void Restore();
  bool Answerable() const;
  void AnswerReads();
  void SendAnswers();
  void GiveUp();
  void Fail(std::string_view error) { request_.Finish(error); }

  // Runs `next` when this and each Expect() have had an Arrive(), or fails with the first error.
  void Gather(Step next);
  void Expect() { ++awaited_; }
  void Arrive(std::string_view error = {});

  Finder& finder_;
  Upkeep& upkeep_;
  Reads& reads_;
  Overlay* overlay_;
  Request& request_;
  std::vector<const Command*> commands_;
  FreshnessPtr freshness_;
  std::vector<Item> items_;  // The mapped keys.
  std::vector<Item*> missing_;
  Demand demand_;
  Clock::time_point deadline_;
  uint64_t sequence_ = 0;
  int probes_ = 0;
  bool awaited_plan_ = false;
  Step next_ = nullptr;
  size_t awaited_ = 0;
  std::string refusal_;
  std::string error_;
  std::string reply_;
  bool evicted_ = false;  // A key that it reads may have been gone when it ran.
  bool sets_doubted_ = false;
  std::vector<std::string> replies_;
};

}  // namespace freshet::gateway
