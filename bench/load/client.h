#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "redis/resp.h"

// A blocking Redis or HTTP client for load generators. Any failure ends the program.
namespace load {

namespace resp = freshet::resp;
using Clock = std::chrono::steady_clock;
using Words = std::vector<std::string>;

inline constexpr const char* kHost = "127.0.0.1";

inline void Require(bool condition, std::string_view what) {
  if (condition) return;
  std::fprintf(stderr, "load: %s\n", std::string(what).c_str());
  std::_Exit(1);
}

inline double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

inline std::string Encode(const Words& words) {
  std::string wire;
  resp::AppendHead(wire, '*', static_cast<int64_t>(words.size()));
  for (const std::string& word : words) resp::AppendBulk(wire, word);
  return wire;
}

inline std::string EncodeGet(const std::string& path) {
  return "GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n";
}

class Connection {
 public:
  explicit Connection(int port) : fd_(socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in address{AF_INET, htons(port), {inet_addr(kHost)}, {}};
    const int on = 1;
    setsockopt(fd_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    Require(connect(fd_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
            "cannot connect");
  }

  int fd() const { return fd_; }

  void Secure(SSL_CTX* tls) {
    ssl_ = SSL_new(tls);
    SSL_set_fd(ssl_, fd_);
    SSL_set_read_ahead(ssl_, 1);
    Require(SSL_connect(ssl_) == 1, "the TLS handshake failed");
  }

  void Send(std::string_view bytes) const {
    const ssize_t sent = ssl_ != nullptr
                             ? SSL_write(ssl_, bytes.data(), static_cast<int>(bytes.size()))
                             : send(fd_, bytes.data(), bytes.size(), 0);
    Require(sent == std::ssize(bytes), "cannot send");
  }

  // Reads once, and returns how many replies that completed, and how many of them were empty.
  std::pair<int, int> Receive() {
    Fill();
    std::string_view rest = in_;
    std::pair<int, int> counts;
    for (size_t size = 0; scanner_.Scan(rest, size) == resp::Parsed::kDone; ++counts.first) {
      Require(rest[0] != '-', rest.substr(0, size));
      counts.second += rest.starts_with("$-") || rest.starts_with("*0") ? 1 : 0;
      rest.remove_prefix(size);
    }
    in_.erase(0, in_.size() - rest.size());
    return counts;
  }

  // False if the reply is empty.
  bool Call(const Words& words) {
    Send(Encode(words));
    for (;;) {
      if (const auto [replies, empty] = Receive(); replies > 0) return empty == 0;
    }
  }

  // Reads once, and returns whether that completed the one HTTP reply that is awaited.
  bool ReceiveHttp() {
    constexpr std::string_view kLength = "Content-Length: ";
    Fill();
    const size_t head = in_.find("\r\n\r\n");
    if (head == in_.npos) return false;
    Require(in_.starts_with("HTTP/1.1 200"), in_);
    const size_t body = std::strtoul(&in_[in_.find(kLength) + kLength.size()], nullptr, 10);
    if (in_.size() < head + 4 + body) return false;
    in_.clear();
    return true;
  }

 private:
  void Fill() {
    thread_local std::array<char, 1 << 16> chunk;
    do {
      const ssize_t got = ssl_ != nullptr ? SSL_read(ssl_, chunk.data(), chunk.size())
                                          : recv(fd_, chunk.data(), chunk.size(), 0);
      Require(got > 0, "the server closed a connection");
      in_.append(chunk.data(), static_cast<size_t>(got));
    } while (ssl_ != nullptr && SSL_has_pending(ssl_) == 1);  // epoll would not tell of those.
  }

  int fd_;
  SSL* ssl_ = nullptr;
  std::string in_;
  resp::FrameScanner scanner_;
};

}  // namespace load
