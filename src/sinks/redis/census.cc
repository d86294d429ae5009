#include "sinks/redis/census.h"

#include <algorithm>
#include <thread>

#include "core/text.h"

namespace freshet::redis {
namespace {

constexpr int kMostCounts = 100;
constexpr std::chrono::milliseconds kRecountPause{20};
constexpr size_t kWordsBeforeSlots = 8;

// The words of a node's own line in CLUSTER NODES that are `5`, `0-99`, `[7->-id]` or `[7-<-id]`.
std::vector<std::string> OwnSlots(Connection& node) {
  for (const std::string_view line : Split(node.Call({"CLUSTER", "NODES"}).Next().text, '\n')) {
    const std::vector<std::string_view> words = Split(Trim(line), ' ');
    if (words.size() < kWordsBeforeSlots || !words[2].starts_with("myself")) continue;
    return {words.begin() + kWordsBeforeSlots, words.end()};
  }
  return {};
}

Slot SlotIn(std::string_view digits) { return ParseNumber<Slot>(digits).value_or(0) % kSlots; }

// Returns how many slots have been claimed.
size_t Count(Router& router, const std::string& probe_key, Census& census) {
  census = {.primaries = router.directory().Refresh()->primaries};
  std::vector<std::string> groups;
  size_t claimed = 0;
  for (const Host& host : census.primaries) {
    Connection& node = router.To(router.NodeAt(host));
    census.runs.emplace_back(InfoField(node.Call({"INFO", "server"}).Next().text, "run_id"));
    const std::vector<std::string> words = OwnSlots(node);
    groups.push_back(Join(words, " "));
    for (const std::string_view word : words) {
      const size_t dash = word.find('-');
      if (!word.starts_with('[')) {
        claimed += 1 + SlotIn(word.substr(dash + 1)) - SlotIn(word.substr(0, dash));
        continue;
      }
      census.migrating = true;
      const std::string_view tag = TagOf(SlotIn(word.substr(1, dash - 1)));
      const Host& importer = router.Locate(probe_key + std::string(tag)).node->host;
      if (std::ranges::count(census.importers, importer) == 0) census.importers.push_back(importer);
    }
  }
  std::ranges::sort(groups);
  std::ranges::sort(census.runs);
  census.grouping = HashHex(Join(groups, ","));
  return claimed;
}

}  // namespace

Census TakeCensus(Router& router, const std::string& probe_key) {
  Census census;
  // A slot can pass from a node that is yet to be asked to one that has been, or to a new one.
  for (int counts = 1; Count(router, probe_key, census) < kSlots; ++counts) {
    if (counts == kMostCounts) throw router.Explain("CLUSTERDOWN some slots have no primary");
    std::this_thread::sleep_for(kRecountPause);
  }
  return census;
}

}  // namespace freshet::redis
