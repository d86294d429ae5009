#include "sinks/search/rejections.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/log.h"
#include "core/text.h"
#include "sinks/search/cluster.h"
#include "sinks/search/documents.h"
#include "sinks/search/rejection_book.h"
#include "views/json.h"

namespace freshet::search {
namespace {

std::string NoteId(const Write& write) {
  return "rejected:" + HashHex(Pack({std::string(write.index), std::string(write.id)}));
}

std::string NotesOf(std::string_view writer) {
  return fmt::format(R"("query":{{"term":{{"writer":{}}}}})", json::Quoted(writer));
}

void ForEachNote(Client& client, const std::string& alias, std::string_view query,
                 const std::function<void(Json)>& visit) {
  std::string cursor;
  do {
    for (const Json hit : NextHits(client, alias, query, cursor)) visit(hit);
  } while (!cursor.empty());
}

void StoreNotes(Client& client, BulkSender& sender, const std::string& alias,
                const Writes& changes) {
  if (changes.all().empty()) return;
  const std::vector<Refusal> refusals = sender.Send(changes.all(), 0, [](Client&) {});
  if (!refusals.empty()) {
    throw Error(ErrorKind::kUnavailable,
                fmt::format("the index {} refuses notes: {}", alias, refusals[0].reason),
                "keep index templates and ingest pipelines away from it");
  }
  RefreshIndex(client, alias);
}

std::set<std::string_view> NewestIndexes(const Layout& layout) {
  std::set<std::string_view> indexes;
  for (const auto& [name, target] : layout.targets) indexes.insert(target.newest().index);
  return indexes;
}

}  // namespace

std::vector<Rejection> ListRejections(const Config& config) {
  Client client(*config.search);
  std::vector<Rejection> rejections;
  if (Listing(client, config).Resolve(StateAlias(config)).empty()) return rejections;
  ForEachNote(client, StateAlias(config), R"("query":{"exists":{"field":"writer"}})",
              [&](Json hit) {
                rejections.push_back({Unhex(TextAt(hit, "/_source/key")).value_or(""),
                                      std::string(TextAt(hit, "/_source/reason")),
                                      std::string(TextAt(hit, "/_id"))});
              });
  std::ranges::sort(rejections, {}, &Rejection::key);
  return rejections;
}

void DropRejections(const Config& config, std::span<const Rejection> rejections) {
  Client client(*config.search);
  BulkSender sender(*config.search);
  const std::string alias = StateAlias(config);
  Writes changes;
  for (const Rejection& rejection : rejections) changes.Add({alias, rejection.record});
  StoreNotes(client, sender, alias, changes);
}

RejectionBook::RejectionBook(const Config& config, Client& client, BulkSender& sender)
    : client_(client),
      sender_(sender),
      alias_(StateAlias(config)),
      writer_("part:" + config.part) {}

void RejectionBook::Read() {
  notes_.clear();
  RefreshIndex(client_, alias_);  // The last writer may have died before it did so.
  ForEachNote(client_, alias_, NotesOf(writer_) + R"(,"_source":["index"])", [&](Json hit) {
    notes_.emplace(TextAt(hit, "/_id"), TextAt(hit, "/_source/index"));
  });
}

void RejectionBook::Refresh() {
  if (notes_.empty()) return;
  const Json reply = client_.Call("POST", PathOf(alias_) + "/_count", "{" + NotesOf(writer_) + "}");
  if (NumberAt(reply, "/count") != notes_.size()) Read();
}

void RejectionBook::Update(const Layout& layout, std::span<const Write> writes,
                           std::span<const Refusal> refusals) {
  if (notes_.empty() && refusals.empty()) return;
  const bool had_none = notes_.empty();
  Writes changes;
  for (const Write& write : writes) {
    const std::string id = NoteId(write);
    if (notes_.erase(id) > 0) changes.Add({alias_, id});
  }
  const std::set<std::string_view> newest = NewestIndexes(layout);
  for (const auto& [write, reason, version] : refusals) {
    if (!newest.contains(write->index)) continue;
    const std::string name(IndexOfKey(write->key));
    if (notes_.size() >= kMostNotes) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("over 100,000 documents have been refused, the last by `{}`: {}",
                              name, reason),
                  "correct the index's `mappings`, which rebuilds it");
    }
    if (had_none && notes_.empty()) {
      log::Warning("the index {} refused a document ({}): see `freshet rejected`", name, reason);
    }
    const std::string id = NoteId(*write);
    notes_[id] = write->index;
    changes.Add({alias_, id,
                 fmt::format(R"({{"format":1,"writer":{},"index":{},"key":"{}","reason":{}}})",
                             json::Quoted(writer_), json::Quoted(write->index), Hex(write->key),
                             json::Quoted(reason))});
  }
  StoreNotes(client_, sender_, alias_, changes);
}

void RejectionBook::Prune(const Layout& layout) {
  const std::set<std::string_view> newest = NewestIndexes(layout);
  Writes changes;
  absl::erase_if(notes_, [&](const auto& note) {
    if (newest.contains(note.second)) return false;
    changes.Add({alias_, note.first});
    return true;
  });
  StoreNotes(client_, sender_, alias_, changes);
}

}  // namespace freshet::search
