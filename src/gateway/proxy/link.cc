#include "gateway/proxy/link.h"

#include <sys/epoll.h>

#include <utility>
#include <vector>

#include "core/error.h"
#include "core/source.h"

namespace freshet::gateway {

bool IsUnavailable(std::string_view reply) {
  return reply.starts_with('-') &&
         (reply == kNotSent || reply == kOutcomeUnknown || reply.starts_with("-LOADING ") ||
          reply.starts_with("-BUSY ") || reply.starts_with("-MASTERDOWN ") ||
          reply.starts_with("-CLUSTERDOWN "));
}

std::string Identity::Hello() const {
  std::string hello;
  const std::string version = std::to_string(protocol);
  std::string secret = password;
  try {
    if (!password_file.empty()) secret = Endpoint{.password_file = password_file}.ReadPassword();
  } catch (const Error&) {
    // Redis refuses the login, and the pipeline says that the file cannot be read.
  }
  if (user || !secret.empty()) {
    resp::AppendCommand(hello, {"HELLO", version, "AUTH", user.value_or("default"), secret});
  } else {
    resp::AppendCommand(hello, {"HELLO", version});
  }
  return hello;
}

Link::Link(const Surroundings& around, const Hooks& hooks, std::optional<Identity> identity,
           std::optional<Nodes::Id> node)
    : loop_(around.loop),
      nodes_(around.nodes),
      hooks_(hooks),
      follows_home_(!node),
      node_(node),
      identity_(std::move(identity)),
      stream_(loop_, *this) {}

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
  if (!stream_.is_open() || nodes_.IsPrimary(*node_)) return;
  // A node of a Cluster redirects what it has been sent; Sentinel's old primary would run it.
  if (!nodes_.cluster() || (ready() && pending_.empty()) || silent()) Lose();
}

bool Link::silent() const {
  return !pending_.empty() && loop_.now() - heard_ > std::chrono::seconds(1);
}

void Link::OnTurnEnd() {
  if (state_ == State::kWanted) Connect();
  if (stream_.is_open() && !stream_.Flush()) Lose();
}

void Link::Connect() {
  if (!nodes_.known()) nodes_.Sync();
  if (follows_home_ && nodes_.known()) node_ = nodes_.home();
  if (!node_ || !nodes_.Connect(*node_, stream_, attempt_)) {
    Lose();
    return;
  }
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
  if (hooks_.take_push ? hooks_.take_push(frame) : frame[0] == '>') return;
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
  if (node_ && !loss.was_ready && refusal.empty()) nodes_.Failed(*node_, attempt_);
  nodes_.Doubt();
  // A copy, since the owner may replace it while it runs.
  if (const auto notify = hooks_.on_loss) notify(loss);
  Close();
}

}  // namespace freshet::gateway
