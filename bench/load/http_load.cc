// Clients of the HTTP API, as `load repeat` is of the gateway.
//
//   http_load http|https PORT CLIENTS SECONDS KEYS PREFIX
//     Each client gets PREFIX<id> for random ids from 1 to KEYS, one at a time on one connection.
//     Prints the seconds that it took and the number of replies, and fails on any but a 200.

#include <openssl/ssl.h>
#include <sys/epoll.h>

#include <array>
#include <cstdio>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "client.h"

namespace load {
namespace {

class HttpClient {
 public:
  // `tls` is null for plaintext.
  HttpClient(int port, SSL_CTX* tls) : connection_(port) {
    if (tls == nullptr) return;
    ssl_ = SSL_new(tls);
    SSL_set_fd(ssl_, fd());
    SSL_set_read_ahead(ssl_, 1);
    Require(SSL_connect(ssl_) == 1, "the TLS handshake failed");
  }

  int fd() const { return connection_.fd(); }

  void Send(std::string_view request) const {
    if (ssl_ == nullptr) {
      connection_.Send(request);
    } else {
      Require(SSL_write(ssl_, request.data(), static_cast<int>(request.size())) > 0, "cannot send");
    }
  }

  // Reads once, and returns whether that completed the reply, whose body is a flat JSON object.
  bool Receive() {
    std::array<char, 1 << 14> chunk;
    const ssize_t got = ssl_ != nullptr ? SSL_read(ssl_, chunk.data(), chunk.size())
                                        : recv(fd(), chunk.data(), chunk.size(), 0);
    Require(got > 0, "the server closed a connection");
    reply_.append(chunk.data(), static_cast<size_t>(got));
    if (!reply_.ends_with('}')) return false;
    Require(reply_.starts_with("HTTP/1.1 200"), reply_);
    reply_.clear();
    return true;
  }

 private:
  Connection connection_;
  SSL* ssl_ = nullptr;
  std::string reply_;
};

void Repeat(const Words& args) {
  SSL_CTX* const tls = args[0] == "https" ? SSL_CTX_new(TLS_client_method()) : nullptr;
  const double seconds = std::stod(args[3]);
  Words requests;
  for (int id = 1; id <= std::stoi(args[4]); ++id) {
    requests.push_back("GET " + args[5] + std::to_string(id) +
                       " HTTP/1.1\r\nHost: localhost\r\n\r\n");
  }
  std::vector<HttpClient> clients;
  const int epoll = epoll_create1(0);
  for (uint32_t client = 0; client < std::stoul(args[2]); ++client) {
    epoll_event event{EPOLLIN, {.u32 = client}};
    epoll_ctl(epoll, EPOLL_CTL_ADD, clients.emplace_back(std::stoi(args[1]), tls).fd(), &event);
  }

  std::minstd_rand random(1);
  const Clock::time_point start = Clock::now();
  for (const HttpClient& client : clients) client.Send(requests[random() % requests.size()]);
  std::vector<epoll_event> events(clients.size());
  long answered = 0;
  while (SecondsSince(start) < seconds) {
    const int ready = epoll_wait(epoll, events.data(), static_cast<int>(events.size()), 10'000);
    Require(ready > 0, "the server is silent");
    for (const epoll_event& event : std::span(events).first(ready)) {
      HttpClient& client = clients[event.data.u32];
      if (!client.Receive()) continue;
      ++answered;
      client.Send(requests[random() % requests.size()]);
    }
  }
  std::printf("%f %ld\n", SecondsSince(start), answered);
}

}  // namespace
}  // namespace load

int main(int argc, char** argv) {
  load::Require(argc == 7, "bad arguments; see http_load.cc");
  load::Repeat({argv + 1, argv + argc});
}
