#include "http/connection.h"

#include <fmt/core.h>
#include <sys/epoll.h>

#include <system_error>
#include <utility>

#include "core/text.h"

namespace freshet::http {
namespace {

constexpr size_t kMaxFollowers = 512;
// While a request is at work, the socket is not read past this much of the next ones.
constexpr size_t kMostReadAheadBytes = size_t{64} << 10;
// For the next request, and for the client to take some of its reply.
constexpr std::chrono::seconds kClientPatience{30};
constexpr std::chrono::seconds kLinger{1};
constexpr std::chrono::seconds kHeartbeat{15};

}  // namespace

Connection::Connection(Site& site, gateway::EventLoop& loop, int fd, const Tls* tls,
                       std::function<void(Connection&)> on_closed)
    : site_(site), loop_(loop), on_closed_(std::move(on_closed)), stream_(loop, *this) {
  stream_.Open(fd, tls != nullptr ? std::make_unique<redis::TlsSession>(*tls) : nullptr);
  Enter(State::kIdle);
}

void Connection::Enter(State state) {
  state_ = state;
  std::chrono::seconds patience = kClientPatience;
  if (state == State::kHead || state == State::kBody) patience = kRequestPatience;
  if (state == State::kLingering) patience = kLinger;
  deadline_ = state == State::kWorking ? Clock::time_point::max() : loop_.now() + patience;
  if (state == State::kIdle) idle_since_ = loop_.now();
  if (state > State::kHead) idle_since_ = Clock::time_point::max();
}

void Connection::Close() {
  const std::scoped_lock lock(mutex_);
  Shut();
}

void Connection::Shut() {
  if (!stream_.is_open()) return;
  stream_.Close();
  idle_since_ = Clock::time_point::max();
  drained_.notify_all();
  loop_.Schedule(*this);
}

void Connection::Tick() {
  const std::scoped_lock lock(mutex_);
  if (!stream_.is_open()) return;
  stream_.Trim();
  if (state_ == State::kFollowing && stream_.unsent_bytes() == 0) Enter(state_);
  if (loop_.now() < deadline_) return;
  if (state_ == State::kHead || state_ == State::kBody) {
    Refuse(Unreadable(400));
  } else {
    Shut();
  }
}

void Connection::OnEvents(uint32_t epoll_events) {
  const std::scoped_lock lock(mutex_);
  if (!stream_.is_open()) return;
  loop_.Schedule(*this);
  if ((epoll_events & ~uint32_t{EPOLLOUT}) == 0) return;
  if (input_ended_) {
    Shut();
  } else {
    // At the end, what it has sent is still answered.
    input_ended_ = !stream_.Receive();
  }
}

void Connection::OnTurnEnd() {
  const std::scoped_lock lock(mutex_);
  if (stream_.is_open() && !Advance()) Shut();
  if (!stream_.is_open() && on_closed_) std::exchange(on_closed_, nullptr)(*this);
}

// False if the connection is over.
bool Connection::Advance() {
  const size_t unsent = stream_.unsent_bytes();
  if (!stream_.Flush()) return false;
  const bool replying = state_ == State::kSending || state_ == State::kFollowing;
  if (replying && stream_.unsent_bytes() != unsent) Enter(state_);
  if (state_ == State::kFollowing) drained_.notify_all();
  if (state_ == State::kSending && stream_.unsent_bytes() == 0) {
    // Closing on a client that is still sending would reset it before it has read the reply.
    if (persistence_ == Persistence::kClose) stream_.EndOutput();
    Enter(persistence_ == Persistence::kClose ? State::kLingering : State::kIdle);
  }
  if (reading()) ReadRequest();
  if (state_ >= State::kFollowing) stream_.Consume(stream_.received().size());
  if (input_ended_ && state_ != State::kWorking && state_ != State::kSending) return false;
  stream_.SetReading(!input_ended_ &&
                     (reading() || stream_.received().size() < kMostReadAheadBytes));
  return true;
}

void Connection::ReadRequest() {
  std::string_view rest = stream_.received();
  try {
    RequestReader::Step step = reader_.Read(rest);
    if (step == RequestReader::Step::kHead) {
      AdmitBody();
      step = reader_.Read(rest);
    }
    if (step == RequestReader::Step::kWhole) Dispatch();
    if (state_ == State::kIdle && reader_.begun()) Enter(State::kHead);
  } catch (const Error& error) {
    Refuse(error);
  }
  stream_.Consume(stream_.received().size() - rest.size());
}

// No memory is spent on the body of a request that its head rules out.
void Connection::AdmitBody() {
  site_.router.Admit(reader_.request());
  Enter(State::kBody);
  if (Lower(reader_.request().Header("expect").value_or("")) != "100-continue") return;
  stream_.out().append("HTTP/1.1 100 Continue\r\n\r\n");
  loop_.Schedule(*this);
}

void Connection::Dispatch() {
  Enter(State::kWorking);
  persistence_ = reader_.persistence();
  head_only_ = reader_.request().method == "HEAD";
  auto respond = [home = loop_.mailbox(), weak = weak_from_this()](Reply reply) {
    gateway::EventLoop::Relay(home, [weak, reply = std::move(reply)]() mutable {
      if (const std::shared_ptr<Connection> self = weak.lock()) {
        const std::scoped_lock lock(self->mutex_);
        self->Send(std::move(reply));
      }
    });
  };
  site_.router.Answer(std::move(reader_.request()), std::move(respond));
}

// The rest of a refused request must never be taken for the next one, which would come without the
// headers that it was refused for.
void Connection::Refuse(const Error& error) {
  persistence_ = Persistence::kClose;
  head_only_ = false;
  Send(ErrorReply(error));
}

void Connection::Send(Reply reply) {
  if (!stream_.is_open()) return;
  Enter(State::kSending);
  if (reply.follow) persistence_ = Persistence::kClose;
  if (reply.follow && !head_only_ && !StartFollower(reply.follow)) {
    reply =
        ErrorReply(HttpError(429, fmt::format("{} clients are following", site_.following.load()),
                             "close one, or follow another Freshet process"));
  }
  AppendHead(reply, persistence_, stream_.out());
  if (!head_only_) stream_.out().append(reply.body);
  loop_.Schedule(*this);
}

bool Connection::StartFollower(std::function<void(EventStream&)> follow) {
  try {
    if (site_.following++ < kMaxFollowers) {
      site_.followers.Run(
          [self = shared_from_this(), follow = std::move(follow)] { self->Follow(follow); });
      Enter(State::kFollowing);
      return true;
    }
  } catch (const std::system_error&) {
    // With no thread to be had, there are as many followers as there can be.
  }
  --site_.following;
  return false;
}

void Connection::Follow(const std::function<void(EventStream&)>& follow) {
  written_at_ = Clock::now();
  try {
    follow(*this);
  } catch (const std::exception& error) {
    Write(fmt::format("event: error\ndata: {}\n\n", FailureReply(error).body));
  }
  --site_.following;
  loop_.mailbox()->Post([weak = weak_from_this()] {
    const std::shared_ptr<Connection> self = weak.lock();
    if (!self) return;
    const std::scoped_lock lock(self->mutex_);
    if (!self->stream_.is_open()) return;
    self->Enter(State::kSending);
    self->loop_.Schedule(*self);
  });
}

bool Connection::Write(std::string_view events) {
  written_at_ = Clock::now();
  std::unique_lock lock(mutex_);
  if (!stream_.is_open()) return false;
  stream_.out().append(events);
  if (!stream_.Flush()) return false;
  drained_.wait(lock, [this] { return !stream_.is_open() || stream_.unsent_bytes() == 0; });
  return stream_.is_open();
}

bool Connection::Alive() {
  if (Clock::now() - written_at_ > kHeartbeat) return Write(":\n\n");
  const std::scoped_lock lock(mutex_);
  return stream_.is_open();
}

}  // namespace freshet::http
