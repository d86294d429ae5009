// A TCP relay on loopback that holds every byte back for half of a round trip. It needs no
// privilege and no netem in the kernel.
//
//   delay PORT TARGET_PORT ROUND_TRIP_MICROSECONDS

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <string>
#include <thread>

#include "client.h"

namespace load {
namespace {

constexpr size_t kMostChunks = 64;

// Closes both sockets when both directions have ended.
struct Link {
  Link(int near, int far) : sockets{near, far} {}
  ~Link() { std::ranges::for_each(sockets, close); }
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  std::array<int, 2> sockets;
};

void Pump(int from, int to, std::chrono::microseconds delay) {
  std::deque<std::pair<Clock::time_point, std::string>> held;
  std::string chunk(1 << 18, '\0');
  for (bool open = true; open || !held.empty();) {
    const Clock::duration left = held.empty() ? delay * 1000 : held.front().first - Clock::now();
    if (left <= Clock::duration()) {
      const std::string& bytes = held.front().second;
      if (send(to, bytes.data(), bytes.size(), MSG_NOSIGNAL) != std::ssize(bytes)) break;
      held.pop_front();
      continue;
    }
    const timespec timeout{left / std::chrono::seconds(1),
                           (left % std::chrono::seconds(1)).count()};
    pollfd source{open && held.size() < kMostChunks ? from : -1, POLLIN, 0};
    if (ppoll(&source, 1, &timeout, nullptr) <= 0) continue;
    const ssize_t got = recv(from, chunk.data(), chunk.size(), 0);
    open = got > 0;
    if (open) held.emplace_back(Clock::now() + delay, chunk.substr(0, static_cast<size_t>(got)));
  }
  shutdown(to, SHUT_WR);
}

[[noreturn]] void Serve(int port, int target, std::chrono::microseconds delay) {
  prctl(PR_SET_TIMERSLACK, 1000);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const sockaddr_in address{AF_INET, htons(port), {inet_addr(kHost)}, {}};
  const int on = 1;
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  Require(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
              listen(listener, SOMAXCONN) == 0,
          "cannot listen");
  for (;;) {
    const int client = accept(listener, nullptr, nullptr);
    const auto link = std::make_shared<Link>(client, Connection(target).fd());
    for (const int side : {0, 1}) {
      std::thread([=] {
        Pump(link->sockets.at(side), link->sockets.at(1 - side), delay);
      }).detach();
    }
  }
}

}  // namespace
}  // namespace load

int main(int argc, char** argv) {
  load::Require(argc == 4, "bad arguments; see delay.cc");
  load::Serve(std::stoi(argv[1]), std::stoi(argv[2]),
              std::chrono::microseconds(std::stoi(argv[3]) / 2));
}
