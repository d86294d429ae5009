#include "sinks/search/bulk.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <iterator>

#include "core/text.h"
#include "views/json.h"

namespace freshet::search {
namespace {

// A shard gives one thread to a request, so only several at once keep a server busy.
constexpr size_t kConnections = 4;
constexpr size_t kFewestBulkWrites = 250;
constexpr size_t kMostBulkWrites = 4000;
constexpr size_t kFullBulkBytes = size_t{4} << 20;

using Bulk = std::vector<const Write*>;

std::vector<Bulk> CutIntoBulks(std::span<const Write> writes) {
  const size_t rounds = (writes.size() / (kConnections * kMostBulkWrites)) + 1;
  const size_t most = std::max((writes.size() / (kConnections * rounds)) + 1, kFewestBulkWrites);
  std::vector<Bulk> bulks;
  size_t bytes = 0;
  for (const Write& write : writes) {
    bytes += write.document.size();
    if (bulks.empty() || bulks.back().size() == most || bytes > kFullBulkBytes) {
      bulks.emplace_back();
      bytes = write.document.size();
    }
    bulks.back().push_back(&write);
  }
  return bulks;
}

// The text in the brackets that follow `lead`, which ends with the opening one.
std::string_view Bracketed(std::string_view text, std::string_view lead) {
  const size_t start = text.find(lead);
  if (start == text.npos) return {};
  text.remove_prefix(start + lead.size());
  return text.substr(0, text.find(']'));
}

// What one connection does of a Send().
class Lane {
 public:
  Lane(Client& client, uint64_t version, const BulkSender::Guard& guard)
      : client_(client),
        guard_(guard),
        path_(fmt::format("/_bulk?filter_path=errors,items.*.status,items.*.error{}",
                          version == 0 ? "&require_alias=true" : "")),
        // Not `external`: a write that is sent again must not be taken for an older one.
        action_end_(version == 0 ? "}}\n"
                                 : fmt::format(R"(,"version":{},"version_type":"external_gte"}}}})"
                                               "\n",
                                               version)) {}

  void Deliver(Bulk bulk) {
    for (Backoff backoff = NewBackoff(); !bulk.empty();) {
      guard_(client_);
      if (client_.Send("POST", path_, Body(bulk)) == 413) {
        Halve(bulk);
        return;
      }
      if (!client_.ok()) throw client_.Failure();
      const size_t sent = bulk.size();
      bulk = Unfinished(bulk);
      if (bulk.size() < sent) backoff = NewBackoff();
      if (!bulk.empty() && !backoff.Pause()) {
        throw Error(ErrorKind::kUnavailable,
                    fmt::format("the search server takes no writes: {}", last_delay_),
                    "check the cluster's health, load and disk space");
      }
    }
  }

  std::vector<Refusal> TakeRefusals() { return std::move(refusals_); }

 private:
  std::string_view Body(const Bulk& bulk) {
    body_.clear();
    std::string_view index;
    std::string members;
    for (const Write* write : bulk) {
      if (write->index.data() != index.data()) {
        index = write->index;
        members = json::Quoted(index) + R"(,"_id":)";
      }
      body_.append(write->document.empty() ? R"({"delete":{"_index":)" : R"({"index":{"_index":)");
      body_.append(members);
      json::AppendString(write->id, body_);
      body_.append(action_end_);
      if (!write->document.empty()) body_.append(write->document).push_back('\n');
    }
    return body_;
  }

  void Halve(const Bulk& bulk) {
    if (bulk.size() == 1) {
      refusals_.push_back({bulk[0], "the document is larger than the server takes in one request"});
      return;
    }
    const auto middle = bulk.begin() + (std::ssize(bulk) / 2);
    Deliver({bulk.begin(), middle});
    Deliver({middle, bulk.end()});
  }

  // Reads the reply, and returns the writes to send again.
  Bulk Unfinished(const Bulk& bulk) {
    const Json reply = client_.Parse();
    if (bool errors = true; reply["errors"].get(errors) == simdjson::SUCCESS && !errors) return {};
    const std::vector<Json> items = ItemsAt(reply, "/items");
    if (items.size() != bulk.size()) throw client_.Unreadable();
    Bulk again;
    for (size_t i = 0; i < items.size(); ++i) {
      for (const auto& [action, result] : MembersAt(items[i], "")) {
        if (!Settle(*bulk[i], result)) again.push_back(bulk[i]);
      }
    }
    return again;
  }

  bool Settle(const Write& write, Json result) {
    const std::string_view type = TextAt(result, "/error/type");
    const uint64_t status = NumberAt(result, "/status");
    if (type.empty()) return true;
    if (type == "index_not_found_exception") {
      throw Error(ErrorKind::kSinkLost, fmt::format("the index {} is gone", write.index),
                  "none is needed");
    }
    if (status == 429 || status >= 500) {
      last_delay_ = fmt::format("{} {}", status, Printable(type));
      return false;
    }
    if (status == 409) {
      const auto version =
          Bracketed(TextAt(result, "/error/reason"), "version conflict, current version [");
      refusals_.push_back({&write, "another program gave the document a higher version",
                           ParseNumber<uint64_t>(version).value_or(0)});
    } else if (status == 400 && type != "index_closed_exception" && !write.document.empty()) {
      refusals_.push_back({&write, DescribeRefusal(type, TextAt(result, "/error/reason"))});
    } else {
      throw Error(ErrorKind::kConfig,
                  fmt::format("the index {} takes no writes: {}", write.index, Printable(type)),
                  "open it, lift its block, or grant what docs/search.md lists");
    }
    return true;
  }

  Client& client_;
  const BulkSender::Guard& guard_;
  std::string path_;
  std::string action_end_;
  std::string body_;
  std::string last_delay_;
  std::vector<Refusal> refusals_;
};

}  // namespace

void Writes::Add(const Write& write) {
  auto index = places_.find(write.index);
  if (index == places_.end()) index = places_.try_emplace(arena_.Copy(write.index)).first;
  const Write copy{index->first, arena_.Copy(write.id), arena_.Copy(write.document),
                   arena_.Copy(write.key)};
  const auto [place, added] = index->second.try_emplace(copy.id, writes_.size());
  if (added) writes_.emplace_back();
  writes_[place->second] = copy;
}

void Writes::KeepOnly(const std::function<bool(std::string_view index)>& wanted) {
  if (std::ranges::all_of(places_, [&](const auto& index) { return wanted(index.first); })) return;
  std::erase_if(writes_, [&](const Write& write) { return !wanted(write.index); });
}

void Writes::Clear() {
  writes_.clear();
  places_.clear();
  arena_.Clear();
}

BulkSender::BulkSender(const SearchConfig& config) {
  clients_.reserve(kConnections);
  while (clients_.size() < kConnections) clients_.emplace_back(config, &cancelled_);
}

std::vector<Refusal> BulkSender::Send(std::span<const Write> writes, uint64_t version,
                                      const Guard& guard) {
  std::vector<Bulk> bulks = CutIntoBulks(writes);
  std::atomic<size_t> next = 0;
  const auto work = [&](Client& client) {
    Lane lane(client, version, guard);
    try {
      for (size_t i = next++; i < bulks.size(); i = next++) lane.Deliver(std::move(bulks[i]));
    } catch (const Error&) {
      next = bulks.size();
      throw;
    }
    return lane.TakeRefusals();
  };
  std::vector<std::future<std::vector<Refusal>>> others;
  for (size_t i = 1; i < std::min(bulks.size(), clients_.size()); ++i) {
    others.push_back(std::async(std::launch::async, work, std::ref(clients_[i])));
  }
  std::vector<Refusal> refusals = work(clients_[0]);
  for (auto& other : others) std::ranges::move(other.get(), std::back_inserter(refusals));
  return refusals;
}

std::string DescribeRefusal(std::string_view type, std::string_view reason) {
  // Values come only after the document's id.
  reason = reason.substr(0, reason.find(" in document with id"));
  const size_t start = reason.starts_with('[') ? reason.find("] ") + 2 : 0;  // Line and column.
  const bool unparsed = reason.substr(start).starts_with("failed to parse field [");
  const bool unknown = reason.substr(start).starts_with("mapping set to strict");
  std::string text = Printable(type);
  if (unparsed) {
    text += fmt::format(": the field `{}` is of type {}", Printable(Bracketed(reason, "field [")),
                        Printable(Bracketed(reason, "of type [")));
  } else if (unknown) {
    text += fmt::format(": the field `{}` is not mapped", Printable(Bracketed(reason, " of [")));
  }
  return text;
}

}  // namespace freshet::search
