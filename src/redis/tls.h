#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/endpoint.h"

struct ssl_st;

namespace freshet::redis {

// One end of a TLS connection, 1.2 or later. It owns no socket: its user moves the bytes.
//
// The files of a Tls are read again whenever they have changed, so certificates are renewed without
// a restart. The constructors throw kConfig if the files have never been usable.
class TlsSession {
 public:
  // A client. The server's certificate must be for one of `names`, of which the first is asked for.
  TlsSession(const Tls& tls, std::vector<std::string> names);
  // A server, which demands a certificate of its client if there is a `ca_file`.
  explicit TlsSession(const Tls& tls);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;
  ~TlsSession();

  // Bytes from the peer.
  void Feed(std::string_view wire);
  // Decrypts into `room`, and returns how much. 0 when all that was fed has been used.
  size_t Read(std::span<char> room);
  // Appends to `wire` what the peer is owed: the handshake and, once that is over, some of `plain`.
  // Returns how much of `plain` it took.
  size_t Write(std::string_view plain, std::string& wire);

  bool established() const;
  // Why the session is over; empty while it is not.
  const std::string& failure() const { return failure_; }

 private:
  void Begin(const Tls& tls, bool server);
  void Judge(int result);

  std::vector<std::string> names_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_{nullptr, nullptr};
  std::string failure_;
};

// The names that a server of `endpoint` may have in its certificate: the one that it is reached by,
// and those in the config, since Cluster and Sentinel often know a server only by its IP address.
std::vector<std::string> AcceptedNames(const Endpoint& endpoint, const Host& host);

}  // namespace freshet::redis
