#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/endpoint.h"

namespace freshet::kurrentdb {

// Why a call failed.
struct CallFailure {
  enum class Kind : uint8_t { kUnreachable, kNotLeader, kLogin, kDenied, kOther };

  Kind kind = Kind::kOther;
  std::string message;         // It names no stream.
  std::optional<Host> leader;  // For kNotLeader.
};

// A gRPC connection to one node, which carries encoded messages and keeps gRPC's headers from the
// rest of the code. For one thread. It is of no use after a failure or an exception.
class Channel {
 public:
  // Appends request number `index` to `out`.
  using Encode = std::function<void(size_t index, std::string& out)>;

  virtual ~Channel() = default;

  // Makes `count` calls, many at a time, each with one request and any number of replies. A call
  // that finds its stream deleted has no replies.
  virtual std::optional<CallFailure> Call(
      const char* method, size_t count, const Encode& encode,
      const std::function<void(size_t index, std::string_view reply)>& decode) = 0;

  // Sends `count` requests on one lasting call, and takes as many replies, in any order. `method`
  // is the same each time.
  virtual std::optional<CallFailure> Exchange(
      const char* method, size_t count, const Encode& encode,
      const std::function<void(std::string_view reply)>& decode) = 0;
};

// Reads the endpoint's password and TLS files. Connects at the first call.
std::unique_ptr<Channel> OpenChannel(const Endpoint& endpoint, const Host& host);

}  // namespace freshet::kurrentdb
