#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "sinks/kurrentdb/store.h"

// The messages of the gRPC service event_store.client.streams.Streams, with only the fields that
// Freshet uses. Decoders throw kCorrupt.
namespace freshet::kurrentdb::wire {

inline constexpr const char* kRead = "/event_store.client.streams.Streams/Read";
inline constexpr const char* kBatchAppend = "/event_store.client.streams.Streams/BatchAppend";
inline constexpr const char* kDelete = "/event_store.client.streams.Streams/Delete";

// Each appends to `out`.
void EncodeRead(const ReadRequest& request, std::string& out);
void EncodeAppend(const AppendRequest& request, const Uuid& correlation, std::string& out);
void EncodeDelete(std::string_view stream, std::string& out);

// Nothing for a reply that is not an event.
std::optional<StoredEvent> DecodeRead(std::string_view reply, bool with_data);

struct AppendReply {
  Uuid correlation{};
  AppendResult result;
  std::string failure;  // Set in place of `result` for what may pass, such as a timeout.
};

AppendReply DecodeAppend(std::string_view reply);

}  // namespace freshet::kurrentdb::wire
