#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace freshet {

// What a failure means for the caller. pipeline/pipeline.cc turns kinds into actions.
enum class ErrorKind : uint8_t {
  kConfig,         // A person must change the config, a server setting or a grant.
  kUnavailable,    // A server is down, unreachable or full. The connection is no longer usable.
  kBusy,           // A lock was not granted in time. The connection is still usable.
  kSchemaChanged,  // A table no longer has the shape that the caller described.
  kLogLost,        // The log cannot continue from the position: purged, or another history.
  kSinkLost,       // The sink no longer holds the checkpoint that was written to it.
  kFenced,         // Another process has taken over the sink.
  kCorrupt,        // Bytes from a peer cannot be decoded.
  kRejected,       // A server refused one request. The connection is still usable.
};

// The one exception type. Neither text may hold a password or a row's value.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& cause, std::string cure)
      : std::runtime_error(cause), kind_(kind), cure_(std::move(cure)) {}

  ErrorKind kind() const { return kind_; }
  std::string cause() const { return what(); }
  const std::string& cure() const { return cure_; }

  // The cause, then the cure on a line of its own.
  std::string Describe() const { return cause() + "\n  fix: " + cure_; }

 private:
  ErrorKind kind_;
  std::string cure_;
};

// For something stored whose version this build does not know.
inline Error UnknownFormat(const std::string& what) {
  return {ErrorKind::kConfig, what + " is not in a format that this version reads",
          "run the newer Freshet that wrote it"};
}

}  // namespace freshet
