#include <fmt/core.h>

#include <utility>

#include "core/text.h"
#include "gateway/proxy/call.h"
#include "gateway/proxy/client.h"
#include "gateway/proxy/shard.h"

// Redis queues the commands, so that it is Redis that refuses those it does not know or allow.
// A copy is kept for the handlers, which may take the whole block at EXEC.
namespace freshet::gateway {
namespace {

constexpr size_t kMaxTransactionBytes = size_t{1} << 30;
constexpr std::string_view kExecAbort =
    "-EXECABORT Transaction discarded because of previous errors.\r\n";

}  // namespace

bool Client::Multi(const Command& command) {
  if (!Borrow()) return false;
  const bool held = shard_.nodes().cluster();
  const auto begin = [this, held, ticket = Begin()](std::string_view reply) {
    const bool offline = reply == kNotSent;
    if (offline || !IsError(reply)) {
      transaction_ = std::make_unique<Transaction>(
          Transaction{.db = identity().db, .offline = offline, .held = held});
    }
    Finish(ticket, offline ? kOk : reply);
  };
  held ? Vet(command, kOk, begin) : link().Send(command.wire, begin);
  return true;
}

void Client::Vet(const Command& command, std::string_view reply, OnReply done) {
  const auto stored = std::make_shared<StoredCommand>(command);
  shard_.upstream().access().Authorize(
      login_->user(), **stored, [stored, reply, done = std::move(done)](std::string_view refusal) {
        done(refusal.empty() ? reply : refusal);
      });
}

bool Client::InTransaction(Command& command) {
  const CommandInfo& info = *command.info;
  command.db = transaction_->db;
  if (!info.Accepts(command.args.size())) return Abort(ArityError(info));
  switch (info.role) {
    case Role::kExec:
      return Exec(command);
    case Role::kDiscard:
      if (!Enter(Lane::kAlone)) return false;
      RollBack();
      return Answer(kOk);
    case Role::kMulti:
      return Answer("-ERR MULTI calls can not be nested\r\n");
    case Role::kWatch:
      return Answer("-ERR WATCH inside MULTI is not allowed\r\n");
    case Role::kSelect:
      return QueueSelect(command);
    case Role::kAuth:
    case Role::kHello:
    case Role::kReplyMode:
    case Role::kSubscribe:
    case Role::kMonitor:
    case Role::kUnsupported:
    case Role::kOwn:
      return Abort("-ERR Command not allowed inside a transaction\r\n");
    case Role::kTracking:
    case Role::kPinning:
    case Role::kLabel:
      session_.tracking |= info.role == Role::kTracking && IsWord(command.args[2], "on");
      own_->pinned = !transaction_->offline;
      own_->lender = nullptr;
      break;
    case Role::kUnknown:
      own_->lender = nullptr;
      break;
    default:
      transaction_->edits_acl |= info.role == Role::kAcl;
  }
  if (!Enter(Lane::kPassing)) return false;
  return Queue(MustBeReadOnly(command) ? shard_.ReadOnlyForm(command) : command);
}

bool Client::Queue(const Command& command) {
  Transaction& transaction = *transaction_;
  if (transaction.commands.size() + command.wire.size() > kMaxTransactionBytes) {
    return Abort("-ERR a transaction is limited to 1 GB; split it\r\n");
  }
  transaction.commands.append(command.wire);
  transaction.databases.push_back(command.db);
  transaction.concerned = transaction.concerned || shard_.Concerns(command);
  if (transaction.offline) return Answer("+QUEUED\r\n");
  const auto queued = [this, ticket = Begin()](std::string_view reply) {
    if (transaction_ && IsError(reply)) transaction_->aborted = true;
    Finish(ticket, reply);
  };
  transaction.held ? Vet(command, "+QUEUED\r\n", queued) : link().Send(command.wire, queued);
  return true;
}

// Which keys are mapped depends on the database, so the SELECT is tried before any more is queued.
bool Client::QueueSelect(const Command& command) {
  if (!Enter(Lane::kAlone)) return false;
  const std::optional<int> db = ParseNumber<int>(command.args[1]);
  ++unfinished_;
  own_->lender = nullptr;
  shard_.upstream().Rehearse(identity(), command.wire, [this, db](std::string_view reply) {
    if (reply == kOk && db) transaction_->db = *db;
    if (reply.empty() || IsUnavailable(reply)) transaction_->aborted = true;
    Settle();
  });
  return Queue(command);
}

bool Client::Abort(std::string_view reply) {
  transaction_->aborted = true;
  return Answer(reply);
}

bool Client::Exec(const Command& command) {
  const Transaction& transaction = *transaction_;
  // In the usual case EXEC need not wait for the replies to the commands before it.
  const bool plain = !transaction.concerned && !transaction.aborted && !transaction.offline &&
                     !transaction.held && own_->lender != nullptr;
  exclusive_ = !plain;
  if (!Enter(Lane::kPassing)) return false;
  if (transaction.aborted) {
    RollBack();
    return Answer(kExecAbort);
  }
  if (transaction.concerned) {
    Call& call = shard_.SpareCall();
    call.Prepare(*this, command, Block());
    if (call.Offer()) return true;
  }
  Commit([this, ticket = Begin()](std::string_view reply) { Finish(ticket, reply); });
  return true;
}

std::vector<StoredCommand> Client::Block() const {
  std::vector<StoredCommand> block;
  std::string_view rest = transaction_->commands;
  Command command;
  for (const int db : transaction_->databases) {
    size_t size = 0;
    RequestParser().Parse(rest, command, size);
    rest.remove_prefix(size);
    command.db = db;
    shard_.upstream().commands().Describe(command);
    block.emplace_back(command);
  }
  return block;
}

void Client::Commit(OnReply done) {
  const std::unique_ptr<Transaction> transaction = std::move(transaction_);
  session_.watching = false;
  if (!transaction || transaction->offline || !own_) {
    shard_.mailbox()->Post([done = std::move(done)] { done(kNotSent); });
    return;
  }
  if (transaction->db != identity().db || transaction->edits_acl) {
    done = [this, db = transaction->db, done = std::move(done)](std::string_view reply) {
      if (resp::Cursor(reply).Next().number > 0) {
        Identity selected = identity();
        selected.db = db;
        login_ = shard_.upstream().Find(selected);
      }
      shard_.upstream().NoteAclEdit();
      done(reply);
    };
  }
  if (transaction->held) {
    link().cluster().SendBlock(transaction->commands, std::move(done));
  } else {
    link().Send("*1\r\n$4\r\nEXEC\r\n", std::move(done));
  }
}

void Client::RollBack() {
  const std::unique_ptr<Transaction> transaction = std::move(transaction_);
  const bool watching = std::exchange(session_.watching, false);
  if (transaction->offline || !own_ || (transaction->held && !watching)) return;
  ++unfinished_;
  const std::string_view undo = transaction->held ? kUnwatchCommand : "*1\r\n$7\r\nDISCARD\r\n";
  link().Send(undo, [this](std::string_view reply) {
    // A user that may not DISCARD leaves the link inside MULTI.
    if (reply != kOk && own_) {
      if (own_->pinned) Close();
      own_->lender = nullptr;
    }
    Settle();
  });
}

}  // namespace freshet::gateway
