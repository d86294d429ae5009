#include "sinks/redis/stream_repeats.h"

#include <algorithm>
#include <utility>

namespace freshet::redis {
namespace {

// Rows that were read from the table may follow the newest change, as many as a commit holds.
constexpr int64_t kEntriesPerPage = 1000;
constexpr int kMostPages = 100;

// The part of an envelope that is the same whenever its change is read: from the commit's time in
// `source` to `op`. Empty for a row that was read from the table, and for a stranger's entry.
std::string_view PlaceInLog(std::string_view envelope) {
  const size_t end = envelope.rfind(R"(,"ts_ms":)");
  const size_t start = envelope.rfind(R"(,"ts_us":)", end);
  if (end == envelope.npos || start == envelope.npos) return {};
  const std::string_view place = envelope.substr(start, end - start);
  const bool logged =
      place.find(R"(,"gtid":null)") == place.npos && place.find(R"(,"txId":null)") == place.npos;
  return logged ? place : "";
}

struct Search {
  const std::string* key;
  std::vector<StreamRepeats::Entry>* held;
  std::string before = "+";
};

// Reads a reply to XREVRANGE. Returns whether older entries must be looked at.
bool DropRepeats(resp::Cursor page, Search& search) {
  const int64_t count = page.Next().number;
  for (int64_t left = count; left > 0; --left) {
    resp::Cursor entry(page.NextElement());
    entry.Next();
    search.before.assign("(").append(entry.Next().text);
    entry.Next();
    const std::string_view field = entry.Next().text;
    const std::string_view place = PlaceInLog(entry.Next().text);
    if (place.empty()) continue;
    const auto newest = std::ranges::find_if(*search.held, [&](const StreamRepeats::Entry& held) {
      return held.field == field && PlaceInLog(held.value) == place;
    });
    if (newest != search.held->end()) search.held->erase(search.held->begin(), newest + 1);
    return false;
  }
  return count > 0;
}

}  // namespace

void StreamRepeats::Hold(const View& feed, const EventRecord& record) {
  held_[record.key].push_back({&feed, std::string(record.field), std::string(record.value)});
}

StreamRepeats::Streams StreamRepeats::TakeNew(Router& router) {
  std::vector<Search> searches;
  searches.reserve(held_.size());
  for (auto& [key, entries] : held_) searches.push_back({&key, &entries});
  for (int page = 0; page <= kMostPages && !searches.empty(); ++page) {
    const std::string count = std::to_string(page == 0 ? 1 : kEntriesPerPage);
    for (const Search& search : searches) {
      router.Send({"XREVRANGE", *search.key, search.before, "-", "COUNT", count});
    }
    for (Search& search : std::exchange(searches, {})) {
      const std::string_view reply = router.Receive();
      if (reply.starts_with("-WRONGTYPE")) continue;  // The commit finds that, and has the cure.
      if (DropRepeats(router.Vetted(reply), search)) searches.push_back(std::move(search));
    }
  }
  return std::exchange(held_, {});
}

}  // namespace freshet::redis
