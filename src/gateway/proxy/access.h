#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "gateway/proxy/acl_user.h"
#include "gateway/proxy/link.h"
#include "gateway/proxy/ring.h"

namespace freshet::gateway {

// One loop's view of Redis's ACLs, for what does not pass through Redis as the client.
//
// It is at most kMaxAge old, and has every change that was made through this process. While Redis
// cannot be reached, nothing can change there either, and the last view stands.
class Access {
 public:
  static constexpr std::chrono::seconds kMaxAge{1};

  struct User {
    std::string name;
    AclUser acl;
  };

  // `control` is logged in as `own_user`. `edits` counts ACL commands sent through any loop.
  Access(EventLoop& loop, Link& control, std::string own_user, const std::atomic<uint64_t>& edits);

  std::shared_ptr<User> Find(const std::string& name);
  // Whether Redis would accept the login, going by the last view.
  bool Accepts(const Identity& identity) const;

  // As in Request.
  bool Permitted(User& user, const Command& command);
  void Authorize(const std::shared_ptr<User>& user, const Command& command, OnReply done);

  // Asks for the users again, unless it is doing so.
  void Refresh();
  // Whether Redis answered the last time.
  bool reachable() const { return reachable_; }

 private:
  struct Question {
    std::shared_ptr<User> user;
    const Command* command = nullptr;
    OnReply done;
    std::optional<std::string> verdict;
  };

  bool Current() const;
  void OnUsers(std::string_view reply);
  void Ask(uint64_t number);
  std::string VerdictOf(const Question& question, std::string_view reply) const;
  void Deliver();

  EventLoop& loop_;
  Link& control_;
  const std::string own_user_;
  const std::atomic<uint64_t>& edits_;
  std::map<std::string, std::shared_ptr<User>, std::less<>> users_;
  Ring<Question> questions_;
  uint64_t delivered_ = 0;
  Clock::time_point listed_at_;
  uint64_t listed_edits_ = 0;
  uint64_t lists_ = 0;
  bool refreshing_ = false;
  bool reachable_ = true;
};

}  // namespace freshet::gateway
