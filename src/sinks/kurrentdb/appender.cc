#include "sinks/kurrentdb/appender.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace freshet::kurrentdb {
namespace {

constexpr size_t kAppendBytes = 256 << 10;  // The server's limit is 1 MB unless it is raised.
constexpr uint64_t kLongestPage = 256;
constexpr int kMostConflicts = 16;

size_t BytesOf(const Record& record) {
  return record.event.data.size() + record.event.metadata.size();
}

}  // namespace

// The records that one stream has yet to get.
struct Appender::Pending {
  std::span<const Record* const> rest() const { return std::span(records).subspan(next); }

  // Leaves out each row read that would say what the event before it says.
  void DropRepeats(uint64_t last_state) {
    size_t kept = next;
    for (const Record* record : rest()) {
      const bool repeats = record->mark.state == last_state && last_state != 0;
      if (!record->is_read || !repeats) records[kept++] = record;
      last_state = record->mark.state;
    }
    records.resize(kept);
  }

  std::string_view stream;
  std::vector<const Record*> records;
  size_t next = 0;
  Revision expected;
  bool must_read = false;
  int conflicts = 0;
};

// A walk back from the end of a stream, as far as one of its pending records could be.
struct Appender::Search {
  explicit Search(Pending& stream) : pending(&stream), request{.stream = stream.stream} {
    const auto rest = stream.rest();
    const auto change = std::ranges::find(rest, false, &Record::is_read);
    generation = rest.front()->mark.generation;
    if (change != rest.end()) lowest_number = (*change)->mark.number;
  }

  // Takes the answer to `request`. False if there is another to make.
  bool Take(const std::vector<StoredEvent>& events) {
    for (const StoredEvent& event : events) {
      const std::optional<Mark> mark = Mark::Find(event.metadata);
      const bool ours = mark && mark->generation == generation;
      if (!last_revision) {
        last_revision = event.revision;
        last_state = ours ? mark->state : 0;
      }
      if (!lowest_number || (ours && mark->number < *lowest_number)) return true;
      if (ours) ids.insert(event.id);
      if (event.revision == 0) return true;
    }
    if (events.size() < request.count) return true;
    request.from = events.back().revision - 1;
    request.count = std::min(request.count * 16, kLongestPage);
    return false;
  }

  void Conclude() const {
    // A stream whose events have expired shows none, and only a refusal tells its revision.
    if (last_revision) pending->expected = last_revision;
    pending->must_read = false;
    for (size_t i = pending->next; i < pending->records.size(); ++i) {
      if (ids.contains(pending->records[i]->event.id)) pending->next = i + 1;
    }
    pending->DropRepeats(last_state);
  }

  Pending* pending;
  ReadRequest request;
  uint64_t generation = 0;
  std::optional<uint64_t> lowest_number;  // Of the pending changes.
  Revision last_revision;
  uint64_t last_state = 0;
  std::set<Uuid> ids;
};

std::vector<const Record*> Appender::Write(std::span<const Record> records) {
  while (!records.empty()) {
    // Barriers in a row go together, so that a gap in each of many tables costs one round.
    const auto end = std::ranges::find(records, !records.front().is_barrier, &Record::is_barrier);
    WriteTogether({records.begin(), end});
    records = {end, records.end()};
  }
  return std::exchange(refused_, {});
}

void Appender::WriteTogether(std::span<const Record> records) {
  std::vector<Pending> streams = Group(records);
  const auto any_left = [&] {
    std::erase_if(streams, [](const Pending& pending) { return pending.rest().empty(); });
    return !streams.empty();
  };
  while (any_left()) {
    Resolve(streams);
    if (!any_left()) return;
    fence_();
    AppendNext(streams);
  }
}

std::vector<Appender::Pending> Appender::Group(std::span<const Record> records) {
  std::vector<Pending> streams;
  absl::flat_hash_map<std::string_view, size_t> numbers;
  for (const Record& record : records) {
    const auto [found, added] = numbers.try_emplace(record.stream, streams.size());
    if (added) {
      Pending& pending = streams.emplace_back(Pending{.stream = record.stream});
      const uint64_t hash = Hash(record.stream);
      const Remembered& slot = SlotFor(hash);
      // A row read has to be compared with the last event, of which only the revision is kept.
      if (slot.stream_hash == hash && !record.is_read) pending.expected = slot.revision;
      pending.must_read = !pending.expected && (!record.may_be_first || slot.stream_hash == hash);
    }
    streams[found->second].records.push_back(&record);
  }
  for (Pending& pending : streams) pending.DropRepeats(0);
  return streams;
}

void Appender::Resolve(std::vector<Pending>& streams) {
  std::vector<Search> searches;
  for (Pending& pending : streams) {
    if (pending.must_read) searches.emplace_back(pending);
  }
  while (!searches.empty()) {
    std::vector<ReadRequest> requests(searches.size());
    std::ranges::transform(searches, requests.begin(), &Search::request);
    const std::vector<std::vector<StoredEvent>> pages = store_.Read(requests);
    std::vector<Search> unfinished;
    for (size_t i = 0; i < searches.size(); ++i) {
      if (searches[i].Take(pages[i])) {
        searches[i].Conclude();
      } else {
        unfinished.push_back(std::move(searches[i]));
      }
    }
    searches = std::move(unfinished);
  }
}

// One append for each stream: a second could get in even though the first was refused.
void Appender::AppendNext(std::vector<Pending>& streams) {
  size_t most_events = 0;
  for (const Pending& pending : streams) most_events += pending.rest().size();
  std::vector<NewEvent> events;
  events.reserve(most_events);  // The requests point into it.
  std::vector<AppendRequest> requests;
  requests.reserve(streams.size());
  for (const Pending& pending : streams) {
    const size_t first = events.size();
    size_t bytes = 0;
    for (const Record* record : pending.rest()) {
      bytes += BytesOf(*record);
      if (bytes > kAppendBytes && events.size() > first) break;
      events.push_back(record->event);
    }
    requests.push_back({pending.stream, pending.expected, std::span(events).subspan(first)});
  }
  const std::vector<AppendResult> results = store_.Append(requests);
  for (size_t i = 0; i < streams.size(); ++i) Settle(streams[i], requests[i], results[i]);
}

void Appender::Settle(Pending& pending, const AppendRequest& request, const AppendResult& result) {
  const Record& first = *pending.rest().front();
  pending.expected = result.revision;
  switch (result.outcome) {
    case AppendResult::Outcome::kStored: {
      pending.next += request.events.size();
      pending.conflicts = 0;
      const uint64_t hash = Hash(pending.stream);
      SlotFor(hash) = {hash, result.revision.value_or(0)};
      return;
    }
    case AppendResult::Outcome::kWrongRevision:
      pending.must_read = true;
      if (++pending.conflicts < kMostConflicts) return;
      throw Error(
          ErrorKind::kUnavailable,
          fmt::format("another program keeps appending to a stream of table {}", first.table),
          "stop it, or give it streams of its own");
    case AppendResult::Outcome::kTombstoned:
      refused_.push_back(&first);
      pending.next = pending.records.size();
      return;
    case AppendResult::Outcome::kTooLarge:
      throw Error(ErrorKind::kConfig,
                  fmt::format("an event of table {}, of {} bytes, is larger than KurrentDB takes",
                              first.table, BytesOf(first)),
                  "raise the server's MaxAppendSize and MaxAppendEventSize, or `exclude` the "
                  "large column");
    case AppendResult::Outcome::kDenied:
      throw WriteDenied(fmt::format("a stream of table {}", first.table));
  }
}

Appender::Remembered& Appender::SlotFor(uint64_t stream_hash) {
  remembered_.resize(remembered_streams_);  // Not before: commands open a sink only to read.
  return remembered_[stream_hash % remembered_.size()];
}

}  // namespace freshet::kurrentdb
