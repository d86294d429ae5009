#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/proxy/login.h"
#include "gateway/proxy/reply_queue.h"
#include "gateway/proxy/request_parser.h"
#include "gateway/proxy/stream.h"
#include "gateway/proxy/subscriptions.h"

namespace freshet::gateway {

class Shard;

// One client's connection. Its commands go out on the link that its login shares, or on a link of
// its own while it has state in Redis; it changes links only when nothing is outstanding.
// After it is closed, it lives on until its last command has finished.
//
// client.cc moves bytes and routes commands, client_session.cc has the commands that change the
// connection, and client_transaction.cc has MULTI.
class Client final : public Watcher {
 public:
  Client(Shard& shard, int fd, uint64_t id, const Tls* tls);

  void Close();
  // To be called now and then.
  void Tick();
  const Login* login() const { return login_.get(); }

  void OnEvents(uint32_t epoll_events) override;
  void OnTurnEnd() override;

 private:
  friend class Call;
  using Ticket = ReplyQueue::Ticket;

  enum class ReplyMode : uint8_t { kOn, kOff, kSkip };

  // What keeps a client on its own link, besides subscriptions, WATCH and MULTI.
  struct OwnLink {
    std::unique_ptr<Route> link;
    std::shared_ptr<Login>
        lender;  // Null once the link has state that another client must not get.
    bool pinned = false;
    bool labelled = false;
    Subscriptions subscriptions;
  };

  struct Transaction {
    int db = 0;            // After the SELECTs in it.
    bool offline = false;  // Redis was down, so it is queued here alone.
    bool held = false;     // So it is on a Cluster, until EXEC shows which node must run it.
    bool aborted = false;
    bool concerned = false;  // A handler wants it.
    bool edits_acl = false;
    std::string commands;
    std::vector<int> databases;  // Of each command.
  };

  void Pump();
  bool MayStart();
  void LimitBeforeLogin();
  // Each function that takes a command returns false if it must be offered again later.
  bool Dispatch(Command& command);
  bool Steer(Command& command);
  bool Pass(const Command& command);
  bool Offer(const Command& command);
  bool Answer(std::string_view reply);
  bool Wait(const Command& command);
  bool MustBeReadOnly(const Command& command) const;
  void Fail(std::string_view problem);
  void Dismiss(std::string_view last_reply);

  bool Enter(Lane lane);
  Ticket Begin();
  void Finish(Ticket ticket, std::string_view reply);
  void Settle();
  // Sends a command for which Enter() has succeeded. `effect` runs if Redis accepts it.
  void Send(const Command& command);
  void Send(const Command& command, Task effect);
  Route& link() { return own_ ? *own_->link : login_->shared(); }
  bool deaf() const;
  size_t backlog_bytes() const { return stream_.unsent_bytes() + replies_.early_bytes(); }

  bool Borrow();
  bool Pin();
  void ReturnIfStateless();
  bool TakePush(std::string_view frame);
  // Whether Redis is refusing most commands, and so handlers must not answer them.
  bool listening() const;

  void Screen();
  void Admit();
  bool Change(const Command& command);
  void OnChanged(const Command& command, Ticket ticket, std::string_view reply);
  bool AcceptsWithoutRedis(const Command& command) const;
  void Apply(const Command& command);
  Identity identity() const { return login_ ? login_->identity() : Identity{}; }
  bool SetReplyMode(const Command& command);
  bool Track(const Command& command);
  bool Subscribe(const Command& command);
  bool Reset();

  bool Multi(const Command& command);
  bool InTransaction(Command& command);
  bool Queue(const Command& command);
  bool QueueSelect(const Command& command);
  // Asks whether Redis would allow a command that is not sent yet. `done` gets `reply` if so.
  void Vet(const Command& command, std::string_view reply, OnReply done);
  bool Abort(std::string_view reply);
  bool Exec(const Command& command);
  std::vector<StoredCommand> Block() const;
  // Sends EXEC, or discards the transaction without a reply. Either way it is over.
  void Commit(OnReply done);
  void RollBack();

  Shard& shard_;
  Stream stream_;
  RequestParser parser_;
  ReplyQueue replies_;
  Session session_;
  std::shared_ptr<Login> login_;               // Null until Redis has accepted this client.
  std::string refusal_;                        // Why Redis has just refused it.
  std::map<std::string, std::string> labels_;  // The commands that named it, by what they set.
  std::unique_ptr<OwnLink> own_;
  std::unique_ptr<Route> wait_link_;
  std::unique_ptr<Transaction> transaction_;

  uint32_t unfinished_ = 0;
  uint32_t calls_ = 0;  // Those of them that handlers have.
  uint32_t window_;     // How many may be unfinished.
  Lane lane_ = Lane::kPassing;
  ReplyMode reply_mode_ = ReplyMode::kOn;
  bool stranger_;           // It is of another machine, and protected mode has yet to let it in.
  bool exclusive_ = false;  // The command at hand runs alone, whatever its handler says.
  bool blocking_ = false;   // The last command may never be answered.
  bool stalled_ = false;    // A whole command waits in the buffer.
  bool draining_ = false;   // ...for all before it to finish.
  bool input_ended_ = false;
  bool quitting_ = false;
  bool retired_ = false;
};

}  // namespace freshet::gateway
