#include "gateway/proxy/link.h"

#include <sys/epoll.h>

#include <utility>
#include <vector>

#include "core/source.h"

namespace freshet::gateway {

bool IsUnavailable(std::string_view reply) {
  return reply.starts_with('-') &&
         (reply == kNotSent || reply == kOutcomeUnknown || reply.starts_with("-LOADING ") ||
          reply.starts_with("-BUSY ") || reply.starts_with("-MASTERDOWN "));
}

std::string Identity::Hello() const {
  std::string hello;
  const std::string version = std::to_string(protocol);
  if (user) {
    resp::AppendCommand(hello, {"HELLO", version, "AUTH", *user, password});
  } else {
    resp::AppendCommand(hello, {"HELLO", version});
  }
  return hello;
}

Link::Link(EventLoop& loop, Resolver& resolver, std::optional<Identity> identity)
    : loop_(loop), resolver_(resolver), identity_(std::move(identity)), stream_(loop, *this) {}

void Link::Send(std::string_view command, OnReply done, bool impatient) {
  if (pending_.empty() && ready()) heard_ = loop_.now();
  pending_.Push({std::move(done), impatient});
  if (ready()) {
    stream_.out().append(command);
    loop_.Schedule(*this);
  } else {
    held_.append(command);
    Open();
  }
}

void Link::Open() {
  if (state_ != State::kClosed) return;
  state_ = State::kWanted;
  heard_ = loop_.now();
  loop_.Schedule(*this);
}

void Link::Close() {
  const std::string_view failure = ready() ? kOutcomeUnknown : kNotSent;
  state_ = State::kClosed;
  stream_.Close();
  scanner_ = {};
  std::string().swap(held_);
  for (Ring<Pending> failed = std::exchange(pending_, {}); !failed.empty();) {
    if (const OnReply done = failed.Pop().done) done(failure);
  }
}

void Link::GiveUp() {
  std::vector<OnReply> abandoned;
  for (size_t i = 0; i < pending_.size(); ++i) {
    if (pending_[i].impatient) abandoned.push_back(std::exchange(pending_[i], {}).done);
  }
  for (const OnReply& done : abandoned) done(kNotSent);
}

void Link::CheckSilence(std::optional<Clock::duration> patience) {
  stream_.Trim();
  const bool logging_in = state_ == State::kLoggingIn;
  const bool owed = logging_in || (ready() && patience && !pending_.empty());
  if (owed && loop_.now() - heard_ > patience.value_or(kPeerTimeout)) Lose();
}

void Link::OnTurnEnd() {
  if (state_ == State::kWanted) Connect();
  if (stream_.is_open() && !stream_.Flush()) Lose();
}

void Link::Connect() {
  const int fd = resolver_.Connect(attempt_);
  if (fd < 0) {
    Lose();
    return;
  }
  stream_.Open(fd);
  state_ = State::kLoggingIn;
  login_replies_ = 1;
  if (!identity_) {
    // Needs no login, and shows that it is Redis that has answered.
    resp::AppendCommand(stream_.out(), {"RESET"});
    return;
  }
  stream_.out() = identity_->Hello();
  if (identity_->db != 0) {
    resp::AppendCommand(stream_.out(), {"SELECT", std::to_string(identity_->db)});
    ++login_replies_;
  }
}

void Link::OnEvents(uint32_t epoll_events) {
  if (!stream_.is_open()) return;
  if ((epoll_events & EPOLLOUT) != 0) loop_.Schedule(*this);
  if ((epoll_events & ~uint32_t{EPOLLOUT}) == 0) return;
  if (!stream_.Receive()) {
    Lose();
    return;
  }
  heard_ = loop_.now();
  while (stream_.is_open()) {
    const std::string_view received = stream_.received();
    size_t size = 0;
    const resp::Parsed parsed = scanner_.Scan(received, size);
    if (parsed == resp::Parsed::kMalformed) Lose();
    if (parsed != resp::Parsed::kDone) return;
    stream_.Consume(size);
    OnFrame(received.substr(0, size));
  }
}

void Link::OnFrame(std::string_view frame) {
  if (!ready()) {
    OnLoginReply(frame);
    return;
  }
  if (take_push ? take_push(frame) : frame[0] == '>') return;
  if (pending_.empty()) {
    Lose();
  } else if (const OnReply done = pending_.Pop().done) {
    done(frame);
  }
}

void Link::OnLoginReply(std::string_view reply) {
  if (IsError(reply)) {
    const bool refused = reply.starts_with("-WRONGPASS") || reply.starts_with("-NOAUTH") ||
                         reply.starts_with("-NOPERM") || reply.starts_with("-ERR DB");
    Lose(refused ? reply : std::string_view());
  } else if (--login_replies_ == 0) {
    state_ = State::kReady;
    stream_.out().append(held_);
    std::string().swap(held_);
    loop_.Schedule(*this);
  }
}

void Link::Lose(std::string_view refusal) {
  const Loss loss{.was_ready = ready(), .refusal = refusal};
  if (!loss.was_ready && refusal.empty()) resolver_.Failed(attempt_);
  // A copy, since the owner may replace it while it runs.
  if (const auto notify = on_loss) notify(loss);
  Close();
}

}  // namespace freshet::gateway
