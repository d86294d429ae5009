#include "sinks/kurrentdb/checkpoint_stream.h"

#include <fmt/format.h>

#include <iterator>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "debezium/decoder_json.h"
#include "sinks/kurrentdb/names.h"
#include "sinks/kurrentdb/record.h"
#include "views/json.h"

namespace freshet::kurrentdb {
namespace {

constexpr int kCheckpointsKept = 8;

Error CannotWrite(const std::string& stream, AppendResult::Outcome outcome) {
  if (outcome == AppendResult::Outcome::kDenied) return WriteDenied(stream);
  if (outcome == AppendResult::Outcome::kTooLarge) {
    return {ErrorKind::kConfig, "the checkpoint is larger than KurrentDB takes",
            "raise the server's MaxAppendSize, or split the tables between deployments"};
  }
  return Tombstoned(stream);
}

}  // namespace

// The counts are the generation, then a line for each table: two numbers and its name.
std::string Saved::Serialize() const {
  std::string lines = std::to_string(counts.generation);
  for (const auto& [name, table] : counts.tables) {
    fmt::format_to(std::back_inserter(lines), "\n{} {} {}", table.changes, table.era,
                   PercentEncoded(name));
  }
  return fmt::format(R"({{"format":"1","counts":{},"checkpoint":{}}})", json::Quoted(lines),
                     json::Quoted(checkpoint.Serialize()));
}

Saved Saved::Parse(const std::string& text) {
  const auto unreadable = [] {
    return Error(ErrorKind::kConfig,
                 "KurrentDB's checkpoint is not in a format that this version reads",
                 "run the newer Freshet that wrote it, or give the config another `name`");
  };
  const auto number = [&](std::string_view digits) {
    if (const auto value = ParseNumber<uint64_t>(digits)) return *value;
    throw unreadable();
  };
  const auto stored = debezium::decoding::Document::Parse(text);
  if (!stored || (*stored)["format"].text != "1") throw unreadable();
  const std::vector<std::string_view> lines = Split((*stored)["counts"].text, '\n');
  if (lines.empty()) throw unreadable();
  Saved saved{Checkpoint::Parse((*stored)["checkpoint"].text),
              {.generation = number(lines.front())}};
  for (const std::string_view line : std::span(lines).subspan(1)) {
    const std::vector<std::string_view> words = Split(line, ' ');
    if (words.size() != 3) throw unreadable();
    saved.counts.tables[PercentDecoded(words[2])] = {number(words[0]), number(words[1])};
  }
  return saved;
}

std::optional<Saved> CheckpointStream::Load() {
  const std::optional<StoredEvent> last = store_.ReadLast(name_);
  revision_ = last ? Revision(last->revision) : std::nullopt;
  id_ = last ? last->id : Uuid();
  return last ? std::optional(Saved::Parse(last->data)) : std::nullopt;
}

void CheckpointStream::Write(const Saved& saved) {
  const std::string data = saved.Serialize();
  const NewEvent event{UuidFor(data), "FreshetCheckpoint", data};
  AppendResult result = store_.AppendOne(name_, revision_, event);
  if (result.outcome == AppendResult::Outcome::kWrongRevision) {
    const std::optional<StoredEvent> last = store_.ReadLast(name_);
    if (last || revision_) ThrowReplaced(last);
    // Its events have been truncated or have expired, and it has kept its revision.
    result = store_.AppendOne(name_, result.revision, event);
    if (result.outcome == AppendResult::Outcome::kWrongRevision) {
      ThrowReplaced(store_.ReadLast(name_));
    }
  }
  if (result.outcome != AppendResult::Outcome::kStored) throw CannotWrite(name_, result.outcome);
  revision_ = result.revision;
  id_ = event.id;
  if (!std::exchange(limited_, true)) LimitLength();
}

void CheckpointStream::Probe() {
  const std::optional<StoredEvent> last = store_.ReadLast(name_);
  if (!last || last->id != id_) ThrowReplaced(last);
}

void CheckpointStream::ThrowReplaced(const std::optional<StoredEvent>& last) const {
  if (last && Revision(last->revision) > revision_) {
    throw Error(ErrorKind::kFenced, "another process has taken over KurrentDB", "none is needed");
  }
  throw Error(ErrorKind::kSinkLost, "KurrentDB no longer has the last checkpoint",
              "none is needed");
}

// After the first event, since metadata written to a deleted stream could bring its events back.
void CheckpointStream::LimitLength() {
  const std::string stream = MetadataStreamName(name_);
  const std::optional<StoredEvent> last = store_.ReadLast(stream);
  const std::string old(last ? Trim(last->data) : "");
  if (old.find(R"("$maxCount")") != old.npos) return;
  const bool has_members = old.starts_with('{') && old.find('"') != old.npos;
  const std::string data = fmt::format(R"({{"$maxCount":{}{})", kCheckpointsKept,
                                       has_members ? "," + old.substr(1) : "}");
  const AppendResult result =
      store_.AppendOne(stream, last ? Revision(last->revision) : std::nullopt,
                       {UuidFor(RandomToken()), "$metadata", data});
  if (result.outcome == AppendResult::Outcome::kDenied) throw CannotWrite(stream, result.outcome);
  limited_ = result.outcome == AppendResult::Outcome::kStored;
}

}  // namespace freshet::kurrentdb
