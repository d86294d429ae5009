#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/arena.h"
#include "core/text.h"
#include "sinks/search/client.h"

namespace freshet::search {

struct Write {
  std::string_view index;
  std::string_view id;
  std::string_view document;  // One line of JSON. Empty for a delete.
  std::string_view key;       // The pipeline's name for it, if it has one.
};

// The last write to each document, so that they can be sent in any order. It copies their text.
class Writes {
 public:
  void Add(const Write& write);
  // Nothing may be added after this, until Clear().
  void KeepOnly(const std::function<bool(std::string_view index)>& wanted);
  void Clear();

  std::span<const Write> all() const { return writes_; }
  size_t bytes() const { return arena_.used_bytes(); }

 private:
  struct IdHash {
    size_t operator()(std::string_view id) const { return Hash(id); }
  };
  using Places = absl::flat_hash_map<std::string_view, size_t, IdHash>;

  Arena arena_;
  std::vector<Write> writes_;
  std::map<std::string_view, Places> places_;  // In `writes_`, by index and then by `_id`.
};

// A write that the server will not take, however often it is sent.
struct Refusal {
  const Write* write = nullptr;
  std::string reason;    // Without the document's values.
  uint64_t version = 0;  // The document's, if that is what stands in the way.
};

// Sends writes in bulk requests, several at a time. For one thread, but for Cancel().
class BulkSender {
 public:
  // Runs before each request, on its thread, and throws to stop it.
  using Guard = std::function<void(Client&)>;

  explicit BulkSender(const SearchConfig& config);

  // Returns once each write is durable or refused. A write loses to a document with a higher
  // `version`; with zero, there are no versions, and the index must be an alias. Backs off while
  // the server is busy, and throws if that brings nothing.
  std::vector<Refusal> Send(std::span<const Write> writes, uint64_t version, const Guard& guard);

  // Makes every Send() throw soon, for good.
  void Cancel() { cancelled_ = true; }

 private:
  std::atomic<bool> cancelled_ = false;
  std::vector<Client> clients_;
};

// What may be shown of the error of a bulk's item. The server's own reason quotes the value.
std::string DescribeRefusal(std::string_view type, std::string_view reason);

}  // namespace freshet::search
