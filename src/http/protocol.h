#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "http/route.h"

// HTTP/1.1 as bytes, with no socket and no clock. docs/http.md has the limits.
namespace freshet::http {

// For a request's head, and again for its body.
inline constexpr std::chrono::seconds kRequestPatience{10};

// The refusal of a request that is malformed, too large or too slow.
HttpError Unreadable(int status);

// What becomes of a connection after a reply.
enum class Persistence : uint8_t {
  kClose,
  kKeep,
  kKeepAndSaySo,  // HTTP/1.0 assumes the opposite.
};

// Reads one connection's requests, however their bytes are cut up.
class RequestReader {
 public:
  enum class Step : uint8_t {
    kNeedMore,
    kHead,  // request() is there but for a body, which is still to come.
    kWhole,
  };

  RequestReader();
  ~RequestReader();

  // Removes what it has used from `bytes`; the rest must be offered again. Throws HttpError, and is
  // of no use after that.
  Step Read(std::string_view& bytes);

  // Whether it is inside a request.
  bool begun() const;
  // These two are of the last head. The request may be moved from once it is whole.
  Request& request() { return request_; }
  Persistence persistence() const { return persistence_; }

 private:
  struct Parser;

  void TakeHead();

  std::unique_ptr<Parser> parser_;  // Null between requests.
  size_t allowed_bytes_ = 0;
  Request request_;
  Persistence persistence_ = Persistence::kClose;
};

// The status line and the headers. A reply with `follow` has no length, and ends with its
// connection.
void AppendHead(const Reply& reply, Persistence persistence, std::string& out);

}  // namespace freshet::http
