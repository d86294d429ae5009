#include "sinks/redis/key_scan.h"

#include "redis/bus.h"
#include "sinks/redis/census.h"

namespace freshet::redis {
namespace {

std::vector<std::string> ScanNode(Connection& node, const std::string& prefix,
                                  std::string& cursor) {
  std::string glob;
  for (const char letter : prefix) {
    if (std::string_view("*?[]\\").find(letter) != std::string_view::npos) glob.push_back('\\');
    glob.push_back(letter);
  }
  resp::Cursor reply =
      node.Call({"SCAN", cursor.empty() ? "0" : cursor, "MATCH", glob + "*", "COUNT", "8000"});
  reply.Next();
  cursor = reply.Next().text;
  if (cursor == "0") cursor.clear();
  std::vector<std::string> keys(static_cast<size_t>(reply.Next().number));
  for (std::string& key : keys) key = reply.Next().text;
  return keys;
}

// A Cluster's cursor is these words, and then the nodes that are left, the present one last.
enum CursorWord : uint8_t { kGrouping, kNodeCursor, kFirstNode };

// Keys move only to importers, so those are scanned once more at the end.
Words PlanScan(const Census& census) {
  Words words{census.grouping, ""};
  for (const Host& host : census.importers) words.push_back(host.Address());
  for (const Host& host : census.primaries) words.push_back(host.Address());
  return words;
}

}  // namespace

std::vector<std::string> ScanPrefix(Router& router, const Names& names, const std::string& prefix,
                                    std::string& cursor) {
  if (!router.cluster()) return ScanNode(router.To(router.OwnerOf(0)), prefix, cursor);
  Words words = cursor.empty() ? PlanScan(TakeCensus(router, names.Probe())) : DecodeWords(cursor);
  Connection& node = router.To(router.NodeAt(Host::Parse(words.back())));
  std::vector<std::string> keys = ScanNode(node, prefix, words[kNodeCursor]);
  if (words[kNodeCursor].empty()) words.pop_back();
  if (words.size() == kFirstNode) {
    const Census census = TakeCensus(router, names.Probe());
    words = census.grouping == words[kGrouping] ? Words() : PlanScan(census);
  }
  cursor = EncodeWords(words);
  return keys;
}

}  // namespace freshet::redis
