#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include "core/endpoint.h"
#include "core/error.h"

namespace freshet {

inline constexpr const char* kDatabaseTlsCure =
    "give the server a current certificate for this host name, and name its signer in the source's "
    "`tls: {ca_file: ...}`; if the server asks for a client's, give `cert_file` and `key_file` too";

// One of a source's hosts, which took writes when it was found. Whatever holds a connection to it
// asks Require() before each use: a former primary goes on answering, with rows that are stale.
class Primary {
 public:
  // Names that host alone.
  const Endpoint& endpoint() const { return endpoint_; }
  bool one_of_several() const { return current_ != nullptr; }

  // Throws Former() if another host has been found to take writes since. Asks no server.
  void Require() const;
  Error Former() const;

 private:
  friend class HostList;

  Endpoint endpoint_;
  size_t index_ = 0;
  std::shared_ptr<const std::atomic<size_t>> current_;
};

// The hosts in a source's URL. For any thread.
class HostList {
 public:
  static constexpr std::chrono::seconds kProbeTimeout{3};

  // Logs in, and tells whether the server takes writes. Throws Error after kProbeTimeout.
  using Probe = std::function<bool(const Endpoint&)>;

  HostList(Endpoint endpoint, Probe takes_writes)
      : endpoint_(std::move(endpoint)), takes_writes_(std::move(takes_writes)) {}

  // A single host is taken unasked, so it may be a replica. Of several, the last one found is kept
  // for as long as it takes writes. Otherwise exactly one must, or this throws kUnavailable.
  // Throws kConfig for a login that is refused or a TLS file that cannot be read.
  Primary FindPrimary();

 private:
  static constexpr size_t kNone = SIZE_MAX;

  Primary At(size_t index) const;

  const Endpoint endpoint_;
  const Probe takes_writes_;
  const std::shared_ptr<std::atomic<size_t>> current_ =
      std::make_shared<std::atomic<size_t>>(kNone);
};

}  // namespace freshet
