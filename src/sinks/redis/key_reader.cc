#include "sinks/redis/key_reader.h"

#include <algorithm>

#include "core/text.h"
#include "views/json.h"

namespace freshet::redis {
namespace {

constexpr size_t kRequestsPerWrite = 256;

void SendRead(Router& router, const View& view, std::string_view key, size_t index) {
  router.Send({view.entry.shape == Shape::kHash ? "HGETALL" : "GET", key});
  // Lets Redis start on the first keys while the rest are rendered.
  if (index % kRequestsPerWrite == kRequestsPerWrite - 1) router.Flush();
}

// The next reply. It is an error only for a key of the wrong type.
resp::Cursor ReceiveValue(Router& router) {
  const std::string_view reply = router.Receive();
  if (reply[0] == '-' && !reply.starts_with("-WRONGTYPE")) {
    throw router.Explain(resp::Cursor(reply).Next().text);
  }
  return resp::Cursor(reply);
}

bool IsAbsent(const resp::Token& head) {
  return head.is_null() || (head.type == '*' && head.number == 0);
}

// Points `row` at the fields that follow `head`. False if they are not the view's.
bool ReadFields(const resp::Token& head, resp::Cursor& reply, const View& view, Cell* row) {
  if (head.type != '*') return false;
  for (const uint32_t id : view.columns) row[id] = Cell::Null();
  size_t next = 0;  // Fields mostly come in the order of the columns.
  for (int64_t left = head.number / 2; left > 0; --left) {
    const std::string_view field = reply.Next().text;
    for (size_t tried = 0; view.schema->columns[view.columns[next]].name != field;) {
      if (++tried == view.columns.size()) return false;
      next = (next + 1) % view.columns.size();
    }
    row[view.columns[next]] = Cell(reply.Next().text);
  }
  return true;
}

bool ReadObject(const resp::Token& head, const View& view, Arena& arena, Cell* row) {
  try {
    json::ParseObject(head.text, *view.schema, view.columns, arena, row);
  } catch (const Error&) {
    return false;
  }
  // Here null may have been SQL's or JSON's, and a string may have been an invalid document.
  for (const uint32_t id : view.columns) {
    const bool ambiguous = row[id].is_null() || row[id].text().starts_with('"');
    if (view.schema->columns[id].kind == ValueKind::kJson && ambiguous) row[id] = Cell();
  }
  return true;
}

std::vector<Drift> CompareMembers(Router& router, const View& set, std::span<const Row> rows) {
  for (const Row row : rows) {
    router.Send({set.score ? "ZSCORE" : "SISMEMBER", set.KeyFor(row), set.MemberFor(row)});
  }
  std::vector<Drift> drifts;
  drifts.reserve(rows.size());
  for (const Row row : rows) {
    const resp::Token reply = ReceiveValue(router).Next();
    if (reply.is_null() || (reply.type == ':' && reply.number == 0)) {
      drifts.push_back(Drift::kMissing);
    } else {
      const bool same =
          !reply.is_error() && (!set.score || ParseNumber<double>(reply.text) == set.ScoreOf(row));
      drifts.push_back(same ? Drift::kNone : Drift::kDifferent);
    }
  }
  return drifts;
}

std::vector<std::string> TypesOf(Router& router, std::span<const std::string> keys) {
  for (const std::string& key : keys) router.Send({"TYPE", key});
  std::vector<std::string> types(keys.size());
  for (std::string& type : types) type = router.Expect().Next().text;
  return types;
}

// The least string above all that start with `prefix`, whose first byte is not 0xFF.
std::string PastPrefix(std::string prefix) {
  while (prefix.back() == '\xFF') prefix.pop_back();
  prefix.back() = static_cast<char>(static_cast<unsigned char>(prefix.back()) + 1);
  return prefix;
}

}  // namespace

std::vector<Row> RecallRows(Router& router, const View& view, std::span<const std::string> keys,
                            Arena& arena) {
  for (size_t i = 0; i < keys.size(); ++i) SendRead(router, view, keys[i], i);
  std::vector<Row> rows(keys.size());
  for (Row& recalled : rows) {
    resp::Cursor reply = ReceiveValue(router);
    const resp::Token head = reply.Next();
    if (IsAbsent(head)) continue;
    Cell* row = arena.Make<Cell>(view.schema->columns.size());
    if (view.entry.shape == Shape::kJson) {
      if (ReadObject(head, view, arena, row)) recalled = row;
    } else if (ReadFields(head, reply, view, row)) {
      for (const uint32_t id : view.columns) {
        if (row[id].has_value()) row[id] = Cell(arena.Copy(row[id].text()));
      }
      recalled = row;
    }
  }
  return rows;
}

std::vector<bool> AreHashes(Router& router, std::span<const std::string> keys) {
  const std::vector<std::string> types = TypesOf(router, keys);
  std::vector<bool> hashes(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) hashes[i] = types[i] == "hash";
  return hashes;
}

std::vector<Drift> CompareRows(Router& router, const View& view, std::span<const Row> rows) {
  if (view.is_set()) return CompareMembers(router, view, rows);
  std::string text;
  for (size_t i = 0; i < rows.size(); ++i) {
    text.clear();
    view.AppendKey(rows[i], text);
    SendRead(router, view, text, i);
  }
  std::vector<Cell> stored(view.schema->columns.size());
  std::vector<Drift> drifts;
  drifts.reserve(rows.size());
  for (const Row row : rows) {
    resp::Cursor reply = ReceiveValue(router);
    const resp::Token head = reply.Next();
    if (IsAbsent(head)) {
      drifts.push_back(Drift::kMissing);
      continue;
    }
    bool same = false;
    if (view.entry.shape == Shape::kJson) {
      text.clear();
      view.AppendJson(row, text);
      same = head.text == text;
    } else {
      same =
          ReadFields(head, reply, view, stored.data()) && !Differ(stored.data(), row, view.columns);
    }
    drifts.push_back(same ? Drift::kNone : Drift::kDifferent);
  }
  return drifts;
}

std::vector<std::vector<std::string>> ScanSets(Router& router, const View& set,
                                               std::span<const std::string> keys,
                                               std::span<std::string> cursors) {
  for (size_t i = 0; i < keys.size(); ++i) {
    router.Send({set.score ? "ZSCAN" : "SSCAN", keys[i], cursors[i].empty() ? "0" : cursors[i],
                 "COUNT", "500"});
  }
  std::vector<std::vector<std::string>> members(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    resp::Cursor reply = ReceiveValue(router);
    cursors[i].clear();
    if (reply.Next().is_error()) continue;
    if (const std::string_view next = reply.Next().text; next != "0") cursors[i] = next;
    for (reply.Next(); !reply.done();) {
      members[i].emplace_back(reply.Next().text);
      if (set.score) reply.Next();
    }
  }
  return members;
}

std::vector<std::string> FindMisfits(Router& router, const View& view,
                                     std::span<const std::string> keys) {
  const char* const of_set = view.score ? "zset" : "set";
  const std::string_view wanted = view.is_set() ? of_set : "stream";
  const std::vector<std::string> types = TypesOf(router, keys);
  std::vector<std::string> misfits;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (types[i] != wanted && types[i] != "none") misfits.push_back(keys[i]);
  }
  return misfits;
}

std::optional<std::vector<std::vector<std::string>>> RangeLinks(
    Router& router, const std::string& key, std::span<const std::string> prefixes, size_t limit) {
  const std::string most = std::to_string(limit + 1);
  for (const std::string& prefix : prefixes) {
    router.Send(
        {"ZRANGE", key, "[" + prefix, "(" + PastPrefix(prefix), "BYLEX", "LIMIT", "0", most});
  }
  router.Send({"ZSCORE", key, ""});
  std::vector<std::vector<std::string>> found(prefixes.size());
  size_t count = 0;
  for (std::vector<std::string>& links : found) {
    resp::Cursor reply = ReceiveValue(router);
    count += reply.Next().children();
    while (count <= limit && !reply.done()) links.emplace_back(reply.Next().text);
  }
  if (ReceiveValue(router).Next().text != "0" || count > limit) return std::nullopt;
  return found;
}

}  // namespace freshet::redis
