#include "gateway/proxy/client.h"

#include <fmt/core.h>
#include <sys/epoll.h>

#include <algorithm>
#include <utility>

#include "gateway/proxy/call.h"
#include "gateway/proxy/shard.h"

namespace freshet::gateway {
namespace {

// Past this many bytes of unread replies a client's commands wait, and past as many of waiting
// commands its socket is not read.
constexpr size_t kPauseBytes = size_t{1} << 20;
// But many clients write a whole pipeline before they read, so one that is not reading is read from
// until this much is waiting, and then closed.
constexpr size_t kMaxDeafBytes = size_t{256} << 20;
// For one request, and for the replies to those that were under way when it stopped reading.
constexpr size_t kMaxBufferedBytes = size_t{1} << 30;
constexpr size_t kMaxBytesBeforeLogin = size_t{64} << 10;
// Redis closes a connection for a request above its limits, and the lowest that they go is 1 MB.
constexpr size_t kMaxSharedRequestBytes = size_t{512} << 10;

// A client's window grows with each reply, and is cut so that it holds about this many bytes of
// replies like the last one. That bounds what one client can put ahead of others on a shared link.
constexpr size_t kWindowBytes = size_t{4} << 20;
constexpr uint32_t kFirstWindow = 16;
constexpr uint32_t kMaxWindow = 1024;

// Parses the small, whole requests at the front of `bytes`, and returns how many. It is no loss if
// they must wait and be parsed again.
size_t ParseAhead(std::string_view bytes, std::span<Command> commands) {
  bytes = bytes.substr(0, size_t{4} << 10);
  RequestParser parser;
  size_t count = 0;
  for (size_t size = 0; count < commands.size() && bytes.starts_with('*'); ++count) {
    if (parser.Parse(bytes, commands[count], size) != resp::Parsed::kDone) break;
    bytes.remove_prefix(size);
  }
  return count;
}

}  // namespace

Client::Client(Shard& shard, int fd, uint64_t id, const Tls* tls)
    : shard_(shard),
      stream_(shard.loop(), *this),
      replies_(stream_.out()),
      session_{.id = id},
      window_(kFirstWindow),
      // A certificate is a login of its own.
      stranger_((tls == nullptr || tls->ca_file.empty()) &&
                !SocketAddress::OfPeer(fd).IsLocalhost()) {
  stream_.Open(fd, tls != nullptr ? std::make_unique<redis::TlsSession>(*tls) : nullptr);
}

void Client::Close() {
  if (!stream_.is_open()) return;
  stream_.Close();
  shard_.loop().Schedule(*this);
}

void Client::Tick() {
  stream_.Trim();
  replies_.Trim();
  if (wait_link_) wait_link_->CheckSilence(std::nullopt);
  if (own_) own_->link->CheckSilence(std::nullopt);
  if (own_ && !shard_.redis_reachable()) own_->link->GiveUp();
}

void Client::OnEvents(uint32_t epoll_events) {
  if (!stream_.is_open()) return;
  if ((epoll_events & EPOLLOUT) != 0) shard_.loop().Schedule(*this);
  if ((epoll_events & ~uint32_t{EPOLLOUT}) == 0) return;
  if (input_ended_) {
    Close();
    return;
  }
  // At the end, what it has sent still runs, and it may still be reading.
  input_ended_ = !stream_.Receive();
  shard_.loop().ReadClock();
  shard_.loop().Schedule(*this);
  if (quitting_) {
    stream_.Consume(stream_.received().size());
  } else if (stream_.received().size() > kMaxBufferedBytes) {
    Fail("the request is too large");
  } else if (!stalled_) {
    Pump();
  } else if (deaf() && stream_.received().size() > kMaxDeafBytes) {
    Close();
  }
}

bool Client::deaf() const { return login_ && stream_.unsent_bytes() >= kPauseBytes; }

void Client::OnTurnEnd() {
  if (stream_.is_open() && !stream_.Flush()) stream_.Close();
  if (stalled_ && stream_.is_open() && (!draining_ || unfinished_ == 0)) Pump();
  const bool ended = quitting_ || (input_ended_ && !stalled_);
  const bool drained = unfinished_ == 0 && stream_.unsent_bytes() == 0;
  // A blocked command must not take an element that nobody will read.
  if ((ended && drained) || (input_ended_ && blocking_ && unfinished_ > 0) ||
      backlog_bytes() > kMaxBufferedBytes) {
    stream_.Close();
  }
  if (stream_.is_open()) {
    stream_.SetReading(!input_ended_ &&
                       (!stalled_ || stream_.received().size() < kPauseBytes || deaf()));
    // A subscriber that is slow meets Redis's own limit on output.
    if (own_) own_->link->SetReading(stream_.unsent_bytes() < kPauseBytes);
    return;
  }
  // Commands that do not block run to their end, as they would have in Redis.
  if (own_) own_->link->SetReading(true);
  if (own_ && (blocking_ || unfinished_ == 0)) {
    const std::unique_ptr<OwnLink> own = std::move(own_);
    Discard(shard_.loop(), std::move(own->link));
  }
  Discard(shard_.loop(), std::move(wait_link_));
  if (unfinished_ == 0 && !std::exchange(retired_, true)) shard_.Retire(*this);
}

void Client::Pump() {
  stalled_ = draining_ = false;
  if (stranger_ && !quitting_ && !stream_.received().empty()) {
    Screen();
    return;
  }
  const std::span<Command> batch = shard_.scratch_commands();
  while (!stream_.received().empty() && MayStart()) {
    size_t size = 0;
    const resp::Parsed parsed = parser_.Parse(stream_.received(), batch[0], size);
    if (parsed == resp::Parsed::kMalformed) Fail(parser_.problem());
    if (parsed == resp::Parsed::kNeedMore) LimitBeforeLogin();
    if (parsed != resp::Parsed::kDone) return;

    const size_t count = 1 + ParseAhead(stream_.received().substr(size), batch.subspan(1));
    if (count > 1) shard_.Foresee(batch.first(count));
    for (size_t i = 0; i < count && (i == 0 || MayStart()); ++i) {
      stalled_ = !batch[i].args.empty() && !Dispatch(batch[i]);
      if (!stalled_) stream_.Consume(i == 0 ? size : batch[i].wire.size());
    }
  }
}

bool Client::MayStart() {
  if (!stream_.is_open() || quitting_) return false;
  stalled_ = stalled_ || replies_.size() >= window_ || backlog_bytes() >= kPauseBytes;
  return !stalled_;
}

void Client::LimitBeforeLogin() {
  if (login_ || stream_.received().size() <= kMaxBytesBeforeLogin) return;
  if (refusal_.empty()) {
    stalled_ = true;
    Admit();
  } else {
    Fail("unauthenticated bulk length");
  }
}

void Client::Fail(std::string_view problem) {
  Dismiss(ErrorReply(fmt::format("ERR Protocol error: {}", problem)));
}

void Client::Dismiss(std::string_view last_reply) {
  replies_.Fill(replies_.Reserve(false), last_reply);
  quitting_ = true;
  stalled_ = false;
  stream_.Consume(stream_.received().size());
  shard_.loop().Schedule(*this);
}

bool Client::Dispatch(Command& command) {
  // What runs alone may change what the next command means.
  if (lane_ == Lane::kAlone && !Enter(Lane::kAlone)) return false;
  shard_.upstream().commands().Describe(command);
  exclusive_ = blocking_ = false;
  const Role role = command.info->role;
  if (role == Role::kQuit) {
    quitting_ = true;
    return Answer(kOk);
  }
  if (role == Role::kReset && command.args.size() == 1) return Reset();
  if (!login_ && role != Role::kAuth && role != Role::kHello) {
    if (!refusal_.empty()) return Answer(std::exchange(refusal_, {}));
    Admit();
    return false;
  }
  if (transaction_) return InTransaction(command);
  command.db = login_ ? login_->identity().db : 0;
  return Steer(command);
}

bool Client::Steer(Command& command) {
  const CommandInfo& info = *command.info;
  if (!info.Accepts(command.args.size()) && (info.role != Role::kPlain || !login_)) {
    return Answer(ArityError(info));
  }
  switch (info.role) {
    case Role::kAuth:
    case Role::kHello:
    case Role::kSelect:
    case Role::kLabel:
      return Change(command);
    case Role::kReplyMode:
      return SetReplyMode(command);
    case Role::kTracking:
      return Track(command);
    case Role::kPinning:
      return Pin() && Pass(command);
    case Role::kSubscribe:
    case Role::kMonitor:
      return Subscribe(command);
    case Role::kMulti:
      return Multi(command);
    case Role::kWait:
      return listening() ? Pass(command) : Wait(command);
    case Role::kUnsupported:
      return Answer(ErrorReply(fmt::format(
          "ERR '{}' does not work through Freshet; connect to Redis itself", info.name)));
    case Role::kExclusive:
    case Role::kUnknown:
    case Role::kAcl:
    case Role::kWatch:
    case Role::kUnwatch:
      exclusive_ = true;
      break;
    default:
      exclusive_ = command.wire.size() > kMaxSharedRequestBytes;
  }
  if (exclusive_) {
    if (!Borrow()) return false;
    // Redis may be about to close the link for it.
    if (info.role == Role::kUnknown || command.wire.size() > kMaxSharedRequestBytes)
      own_->lender = nullptr;
    blocking_ = info.role == Role::kExclusive;
  }
  const bool offered = !command.keys.empty() || info.whole_database || info.role == Role::kOwn;
  if (!offered || listening()) return Pass(command);
  return Offer(MustBeReadOnly(command) ? shard_.ReadOnlyForm(command) : command);
}

bool Client::MustBeReadOnly(const Command& command) const {
  return command.info->script && !command.info->reads_only && shard_.Concerns(command);
}

bool Client::Pass(const Command& command) {
  if (!Enter(Lane::kPassing)) return false;
  Send(command);
  return true;
}

bool Client::Offer(const Command& command) {
  Call& call = shard_.SpareCall();
  call.Prepare(*this, command, {});
  if (call.Offer()) return !draining_;
  return Pass(command);
}

bool Client::Answer(std::string_view reply) {
  Finish(Begin(), reply);
  return true;
}

// From Redis 7.2 on, WAIT covers only the writes of its own connection, and the client's went out
// on another. A write that follows them stands in for them.
bool Client::Wait(const Command& command) {
  if (!Enter(Lane::kAlone)) return false;
  blocking_ = true;
  const auto wait = std::make_shared<StoredCommand>(command);
  const auto run = [this, wait, ticket = Begin()](std::string_view refusal) {
    if (!refusal.empty() || !stream_.is_open()) {
      Finish(ticket, refusal);
      return;
    }
    wait_link_ = shard_.upstream().own().Borrow();
    const auto mark = [](std::string_view tag) {
      std::string set;
      resp::AppendCommand(set, {"SET", fmt::format("freshet:wait{}", tag), "", "PX", "1"});
      return set;
    };
    wait_link_->SendToPrimaries(mark, [this, wait, ticket](std::string_view marked) {
      const auto finish = [this, ticket](std::string_view reply) {
        if (wait_link_) shard_.upstream().own().Return(std::move(wait_link_));
        Finish(ticket, reply);
      };
      if (IsError(marked) || !wait_link_) {
        finish(marked);
      } else {
        wait_link_->Send((*wait)->wire, finish);
      }
    });
  };
  shard_.upstream().access().Authorize(login_->user(), **wait, run);
  return true;
}

bool Client::Enter(Lane lane) {
  if (exclusive_) lane = Lane::kAlone;
  if (unfinished_ > 0 && (lane != lane_ || lane == Lane::kAlone)) {
    draining_ = true;
    return false;
  }
  lane_ = lane;
  return true;
}

Client::Ticket Client::Begin() {
  ++unfinished_;
  const bool silent = reply_mode_ != ReplyMode::kOn;
  if (reply_mode_ == ReplyMode::kSkip) reply_mode_ = ReplyMode::kOn;
  return replies_.Reserve(silent);
}

void Client::Finish(Ticket ticket, std::string_view reply) {
  replies_.Fill(ticket, stream_.is_open() ? reply : std::string_view());
  if (reply.size() * window_ > kWindowBytes) {
    window_ = static_cast<uint32_t>(std::max<size_t>(1, kWindowBytes / reply.size()));
  } else if (window_ < kMaxWindow) {
    ++window_;
  }
  Settle();
}

void Client::Settle() {
  if (--unfinished_ == 0 && own_) ReturnIfStateless();
  shard_.loop().Schedule(*this);
}

void Client::Send(const Command& command) {
  switch (command.info->role) {
    case Role::kPing:
      // Pools drop a connection that fails its PING, and this one can still serve mapped reads.
      if (command.args.size() > 1 || transaction_) break;
      link().Send(
          command.wire,
          [this, ticket = Begin()](std::string_view reply) {
            Finish(ticket, reply == kNotSent || reply == kOutcomeUnknown ? "+PONG\r\n" : reply);
          },
          true);
      return;
    case Role::kAcl:
      Send(command, [this] { shard_.upstream().NoteAclEdit(); });
      return;
    case Role::kWatch:
    case Role::kUnwatch:
      Send(command, [this, on = command.info->role == Role::kWatch] { session_.watching = on; });
      return;
    default:
      break;
  }
  link().Send(command.wire,
              [this, ticket = Begin()](std::string_view reply) { Finish(ticket, reply); });
}

void Client::Send(const Command& command, Task effect) {
  link().Send(command.wire,
              [this, ticket = Begin(), effect = std::move(effect)](std::string_view reply) {
                if (!IsError(reply) || reply == kOutcomeUnknown) effect();
                Finish(ticket, reply);
              });
}

bool Client::Borrow() {
  if (!Enter(Lane::kAlone)) return false;
  if (own_) return true;
  own_ = std::make_unique<OwnLink>(OwnLink{.link = login_->Borrow(), .lender = login_});
  own_->link->take_push = [this](std::string_view frame) { return TakePush(frame); };
  own_->link->on_loss = [this](const Link::Loss& loss) {
    // Its state went with the link, and a closed connection is how a client learns that.
    if (loss.was_ready || !loss.refusal.empty()) Close();
    own_->pinned = false;
    own_->lender = nullptr;
  };
  return true;
}

bool Client::Pin() {
  if (own_ && own_->pinned && (own_->labelled || listening())) return true;
  if (!Borrow()) return false;
  own_->pinned = own_->labelled = true;
  own_->lender = nullptr;
  for (const auto& [label, command] : labels_) own_->link->Send(command, nullptr);
  return true;
}

void Client::ReturnIfStateless() {
  const Subscriptions& subscriptions = own_->subscriptions;
  if (own_->pinned || transaction_ || session_.watching || subscriptions.subscribed() ||
      subscriptions.monitoring()) {
    return;
  }
  const std::unique_ptr<OwnLink> own = std::move(own_);
  if (own->lender) {
    own->lender->Return(std::move(own->link));
  } else {
    Discard(shard_.loop(), std::move(own->link));
  }
}

bool Client::TakePush(std::string_view frame) {
  if (!own_->subscriptions.IsPush(frame, session_.protocol)) return false;
  if (!stream_.is_open()) return true;
  // An invalidation must not overtake a reply that a handler still holds.
  if (calls_ > 0) {
    replies_.Fill(replies_.Reserve(false), frame);
  } else {
    stream_.out().append(frame);
  }
  shard_.loop().Schedule(*this);
  return true;
}

bool Client::listening() const {
  return own_ && (own_->subscriptions.monitoring() ||
                  (session_.protocol == 2 && own_->subscriptions.subscribed()));
}

}  // namespace freshet::gateway
