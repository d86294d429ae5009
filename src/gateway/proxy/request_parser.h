#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "gateway/proxy/command.h"
#include "redis/resp.h"

namespace freshet::gateway {

// Cuts a client's bytes into commands, in time linear in their size however they arrive.
//
// It is stricter than Redis. Redis closes a connection that sends it a malformed request, and
// other clients share that connection, so whatever passes here must parse the same way there.
class RequestParser {
 public:
  static constexpr int64_t kMaxArguments = int64_t{1} << 24;
  static constexpr int64_t kMaxArgumentBytes = int64_t{512} << 20;
  static constexpr size_t kMaxInlineBytes = size_t{64} << 10;

  // `bytes` starts at a request's first byte, and has only grown since the last kNeedMore.
  // On kDone, `size` is the request's length and `command` has its `wire` and `args`, which point
  // into `bytes` or into the parser. An empty request has no arguments.
  resp::Parsed Parse(std::string_view bytes, Command& command, size_t& size);

  // Why the request was kMalformed, in Redis's words.
  std::string_view problem() const { return problem_; }

 private:
  resp::Parsed ParseArray(std::string_view bytes, Command& command, size_t& size);
  resp::Parsed ParseArguments(std::string_view bytes, Command& command);
  resp::Parsed ParseInline(std::string_view bytes, Command& command, size_t& size);
  resp::Parsed Malformed(std::string_view problem);

  size_t scanned_ = 0;
  int64_t missing_ = 0;
  std::string inline_wire_;
  std::string_view problem_;
};

}  // namespace freshet::gateway
