#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/endpoint.h"
#include "core/error.h"

namespace freshet::kurrentdb {

using Uuid = std::array<uint64_t, 2>;      // The high half first.
using Revision = std::optional<uint64_t>;  // Of a stream's last event. Nothing for no stream.

struct NewEvent {
  Uuid id{};
  std::string_view type;
  std::string_view data;  // JSON, as is `metadata` unless it is empty.
  std::string_view metadata;
};

struct StoredEvent {
  Uuid id{};
  uint64_t revision = 0;
  std::string metadata;
  std::string data;
};

// Reads backwards.
struct ReadRequest {
  std::string_view stream;
  Revision from;  // Nothing for the end.
  uint64_t count = 1;
  bool with_data = false;
};

struct AppendRequest {
  std::string_view stream;
  Revision expected;
  std::span<const NewEvent> events;
};

struct AppendResult {
  enum class Outcome : uint8_t {
    kStored,         // Now, or before with the same ids at the same revisions.
    kWrongRevision,  // `revision` is the stream's.
    kTombstoned,
    kTooLarge,
    kDenied,
  };

  Outcome outcome = Outcome::kStored;
  Revision revision;  // Of the last of the events, if they are stored.
};

// The leader of a KurrentDB cluster. For one thread. The requests of one call run at the same time
// and in no order. Every call may throw Error, after which the store is of no use.
class Store {
 public:
  virtual ~Store() = default;

  // For each request its events, newest first. A stream that is absent or deleted has none.
  virtual std::vector<std::vector<StoredEvent>> Read(std::span<const ReadRequest> requests) = 0;
  virtual std::vector<AppendResult> Append(std::span<const AppendRequest> requests) = 0;
  // Softly, so that the name can be used again.
  virtual void Delete(std::string_view stream) = 0;

  std::optional<StoredEvent> ReadLast(std::string_view stream) {
    const ReadRequest request{.stream = stream, .with_data = true};
    std::vector<StoredEvent> events = std::move(Read({&request, 1}).front());
    return events.empty() ? std::nullopt : std::optional(std::move(events.front()));
  }

  AppendResult AppendOne(std::string_view stream, Revision expected, const NewEvent& event) {
    const AppendRequest request{stream, expected, {&event, 1}};
    return Append({&request, 1}).front();
  }
};

// `stream` must not show a row's key.
Error WriteDenied(std::string_view stream);
Error Tombstoned(std::string_view stream);

// Finds the leader, by reading the end of `stream` from each host in turn.
std::unique_ptr<Store> Connect(const Endpoint& endpoint, std::string_view stream);

}  // namespace freshet::kurrentdb
