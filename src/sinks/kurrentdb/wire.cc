#include "sinks/kurrentdb/wire.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "core/error.h"
#include "core/text.h"

namespace freshet::kurrentdb::wire {
namespace {

using protozero::pbf_reader;
using protozero::pbf_writer;
using Field = protozero::pbf_tag_type;

// Field numbers, in a namespace for each message.
namespace uuid {
constexpr Field kStructured = 1, kHigh = 1, kLow = 2;
}
namespace stream_identifier {
constexpr Field kName = 3;
}
namespace read_req {
constexpr Field kOptions = 1;
constexpr Field kStream = 1, kDirection = 3, kCount = 5, kNoFilter = 8, kUuidOption = 9;
constexpr Field kIdentifier = 1, kRevision = 2, kEnd = 4;
constexpr int32_t kBackwards = 1;
}  // namespace read_req
namespace read_resp {
constexpr Field kEvent = 1, kRecorded = 1;
constexpr Field kId = 1, kRevision = 3, kCustomMetadata = 7, kData = 8;
}  // namespace read_resp
namespace append_req {
constexpr Field kCorrelation = 1, kOptions = 2, kMessage = 3, kIsFinal = 4;
constexpr Field kIdentifier = 1, kRevision = 2, kNoStream = 3;
constexpr Field kId = 1, kMetadata = 2, kCustomMetadata = 3, kData = 4;
}  // namespace append_req
namespace append_resp {
constexpr Field kCorrelation = 1, kError = 2, kSuccess = 3;
constexpr Field kCurrentRevision = 1;  // Of a success, and of a WrongExpectedVersion.
constexpr Field kMessage = 2, kDetails = 3, kTypeUrl = 1, kValue = 2;
}  // namespace append_resp
namespace delete_req {
constexpr Field kOptions = 1, kIdentifier = 1, kAny = 4;
}

void AddBytes(pbf_writer& message, Field field, std::string_view bytes) {
  message.add_bytes(field, bytes.empty() ? "" : bytes.data(), bytes.size());
}

void AddEmpty(pbf_writer& message, Field field) { AddBytes(message, field, {}); }

void AddUuid(pbf_writer& message, Field field, const Uuid& id) {
  pbf_writer outer(message, field);
  pbf_writer halves(outer, uuid::kStructured);
  halves.add_uint64(uuid::kHigh, id[0]);
  halves.add_uint64(uuid::kLow, id[1]);
}

void AddStream(pbf_writer& message, Field field, std::string_view stream) {
  pbf_writer identifier(message, field);
  AddBytes(identifier, stream_identifier::kName, stream);
}

void AddMapEntry(pbf_writer& message, Field field, std::string_view key, std::string_view value) {
  pbf_writer entry(message, field);
  AddBytes(entry, 1, key);
  AddBytes(entry, 2, value);
}

// The field's value, if the message has it with that wire type.
template <typename Get>
auto FindField(std::string_view message, Field field, protozero::pbf_wire_type type, Get get)
    -> std::optional<decltype(get(std::declval<pbf_reader&>()))> {
  try {
    pbf_reader reader(message.data(), message.size());
    if (!reader.next(field, type)) return std::nullopt;
    return get(reader);
  } catch (const protozero::exception&) {
    throw Error(ErrorKind::kCorrupt, "a reply from KurrentDB cannot be decoded",
                "check that the URL names a KurrentDB; if it does, report this as a bug");
  }
}

std::optional<std::string_view> FindBytes(std::string_view message, Field field) {
  return FindField(message, field, protozero::pbf_wire_type::length_delimited, [](pbf_reader& at) {
    const protozero::data_view bytes = at.get_view();
    return std::string_view(bytes.data(), bytes.size());
  });
}

std::optional<uint64_t> FindNumber(std::string_view message, Field field) {
  return FindField(message, field, protozero::pbf_wire_type::varint,
                   [](pbf_reader& at) { return at.get_uint64(); });
}

std::string_view BytesOf(std::string_view message, Field field) {
  return FindBytes(message, field).value_or("");
}

Uuid UuidOf(std::string_view message, Field field) {
  const std::string_view halves = BytesOf(BytesOf(message, field), uuid::kStructured);
  return {FindNumber(halves, uuid::kHigh).value_or(0), FindNumber(halves, uuid::kLow).value_or(0)};
}

void DecodeAppendError(std::string_view status, AppendReply& reply) {
  using enum AppendResult::Outcome;
  const std::string_view details = BytesOf(status, append_resp::kDetails);
  std::string_view type = BytesOf(details, append_resp::kTypeUrl);
  type.remove_prefix(type.rfind('.') + 1);
  if (type == "WrongExpectedVersion") {
    reply.result = {kWrongRevision, FindNumber(BytesOf(details, append_resp::kValue),
                                               append_resp::kCurrentRevision)};
  } else if (type == "StreamDeleted") {
    reply.result.outcome = kTombstoned;
  } else if (type == "AccessDenied") {
    reply.result.outcome = kDenied;
  } else if (type.starts_with("MaximumAppend")) {
    reply.result.outcome = kTooLarge;
  } else {
    // Other messages than those with no details may quote a stream's name, which is a row's key.
    reply.failure = Printable(type == "Empty" ? BytesOf(status, append_resp::kMessage) : type);
    if (reply.failure.empty()) reply.failure = "no reason given";
  }
}

}  // namespace

void EncodeRead(const ReadRequest& request, std::string& out) {
  pbf_writer message(out);
  pbf_writer options(message, read_req::kOptions);
  {
    pbf_writer stream(options, read_req::kStream);
    AddStream(stream, read_req::kIdentifier, request.stream);
    if (request.from) {
      stream.add_uint64(read_req::kRevision, *request.from);
    } else {
      AddEmpty(stream, read_req::kEnd);
    }
  }
  options.add_enum(read_req::kDirection, read_req::kBackwards);
  options.add_uint64(read_req::kCount, request.count);
  AddEmpty(options, read_req::kNoFilter);
  pbf_writer uuid_option(options, read_req::kUuidOption);
  AddEmpty(uuid_option, uuid::kStructured);
}

void EncodeAppend(const AppendRequest& request, const Uuid& correlation, std::string& out) {
  pbf_writer message(out);
  AddUuid(message, append_req::kCorrelation, correlation);
  {
    pbf_writer options(message, append_req::kOptions);
    AddStream(options, append_req::kIdentifier, request.stream);
    if (request.expected) {
      options.add_uint64(append_req::kRevision, *request.expected);
    } else {
      AddEmpty(options, append_req::kNoStream);
    }
  }
  for (const NewEvent& event : request.events) {
    pbf_writer proposed(message, append_req::kMessage);
    AddUuid(proposed, append_req::kId, event.id);
    AddMapEntry(proposed, append_req::kMetadata, "type", event.type);
    AddMapEntry(proposed, append_req::kMetadata, "content-type", "application/json");
    AddBytes(proposed, append_req::kCustomMetadata, event.metadata);
    AddBytes(proposed, append_req::kData, event.data);
  }
  message.add_bool(append_req::kIsFinal, true);
}

void EncodeDelete(std::string_view stream, std::string& out) {
  pbf_writer message(out);
  pbf_writer options(message, delete_req::kOptions);
  AddStream(options, delete_req::kIdentifier, stream);
  AddEmpty(options, delete_req::kAny);
}

std::optional<StoredEvent> DecodeRead(std::string_view reply, bool with_data) {
  const auto event = FindBytes(BytesOf(reply, read_resp::kEvent), read_resp::kRecorded);
  if (!event) return std::nullopt;
  return StoredEvent{.id = UuidOf(*event, read_resp::kId),
                     .revision = FindNumber(*event, read_resp::kRevision).value_or(0),
                     .metadata = std::string(BytesOf(*event, read_resp::kCustomMetadata)),
                     .data = std::string(with_data ? BytesOf(*event, read_resp::kData) : "")};
}

AppendReply DecodeAppend(std::string_view reply) {
  AppendReply decoded{.correlation = UuidOf(reply, append_resp::kCorrelation)};
  if (const auto success = FindBytes(reply, append_resp::kSuccess)) {
    decoded.result.revision = FindNumber(*success, append_resp::kCurrentRevision);
  } else {
    DecodeAppendError(BytesOf(reply, append_resp::kError), decoded);
  }
  return decoded;
}

}  // namespace freshet::kurrentdb::wire
