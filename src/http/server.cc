#include "http/server.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <thread>
#include <utility>

#include "gateway/proxy/listener.h"
#include "http/connection.h"

namespace freshet::http {
namespace {

constexpr size_t kMaxConnections = 1024;
constexpr std::chrono::milliseconds kServerTick{250};

}  // namespace

// One thread of the server, with its connections.
class Server::Loop {
 public:
  // `open` counts the connections of all loops.
  Loop(Site& site, std::atomic<size_t>& open) : site_(site), open_(open) {
    Tick();
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "http");
      loop_.Run([] {});
    });
  }
  ~Loop() { Stop(); }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  // These two are for other threads.
  void Adopt(int fd, const Tls* tls) {
    loop_.mailbox()->Post([this, fd, tls] { Open(fd, tls); });
  }

  void Stop() {
    if (!thread_.joinable()) return;
    loop_.mailbox()->Post([this] {
      for (const auto& [connection, owner] : connections_) connection->Close();
      loop_.Stop();
    });
    thread_.join();
  }

 private:
  void Open(int fd, const Tls* tls) {
    if (open_ >= kMaxConnections && !MakeRoom()) {
      close(fd);
      return;
    }
    const auto opened =
        std::make_shared<Connection>(site_, loop_, fd, tls, [this](Connection& closed) {
          --open_;
          loop_.Retire(std::move(connections_.extract(&closed).mapped()));
        });
    connections_.emplace(opened.get(), opened);
    ++open_;
  }

  // Ends the connection that has been idle longest, so that clients' pools cannot shut a probe out.
  bool MakeRoom() {
    const auto idle_since = [](const auto& entry) { return entry.first->idle_since(); };
    const auto idlest = std::ranges::min_element(connections_, {}, idle_since);
    if (idlest == connections_.end() || idle_since(*idlest) == Clock::time_point::max())
      return false;
    idlest->first->Close();
    return true;
  }

  void Tick() {
    for (const auto& [connection, owner] : connections_) connection->Tick();
    site_.router.Expire(loop_.now());
    loop_.After(kServerTick, [this] { Tick(); });
  }

  Site& site_;
  std::atomic<size_t>& open_;
  gateway::EventLoop loop_;
  std::map<Connection*, std::shared_ptr<Connection>> connections_;
  std::thread thread_;
};

struct Server::Parts {
  Parts(const Endpoint& address, Routes routes)
      : listener(address, "http"),
        site{.router = {Guard(address, IsLoopback(listener.address().NumericHost())),
                        std::move(routes)}} {}

  gateway::Listener listener;
  std::atomic<size_t> open = 0;
  // Stopped first and destroyed last, since the site's threads post to them.
  std::deque<Loop> loops;
  Site site;
};

Server::Server(const Endpoint& address, Routes routes)
    : parts_(std::make_unique<Parts>(address, std::move(routes))) {
  std::deque<Loop>& loops = parts_->loops;
  while (loops.size() < gateway::LoopCount()) loops.emplace_back(parts_->site, parts_->open);
  parts_->listener.Start([&loops, next = size_t{0}](int fd, const Tls* tls) mutable {
    loops[next++ % loops.size()].Adopt(fd, tls);
  });
}

Server::~Server() {
  parts_->listener.Stop();
  for (Loop& loop : parts_->loops) loop.Stop();
}

}  // namespace freshet::http
