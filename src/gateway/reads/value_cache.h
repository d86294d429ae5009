#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/proxy/handler.h"
#include "gateway/reads/value.h"
#include "pipeline/key_versions.h"

namespace freshet::gateway {

// Values by key, in bounded memory, for one thread at a time. When it is full it drops those that
// have not been found lately. Whether an entry is still good is for its user to judge.
class ValueCache {
 public:
  struct Entry {
    std::string key;
    ValuePtr value;
    uint64_t sequence = 0;  // What it is good as of; see pipeline/mirror.h.
    Clock::time_point read_at;
    KeyVersions::Slot slot = 0;
    uint32_t view = 0;
    uint32_t evictions = 0;  // Evictions::Get(slot), taken before it was read.
    bool found_lately = false;
  };

  explicit ValueCache(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Valid until the cache is changed.
  const Entry* Find(std::string_view key) {
    const auto found = index_.find(Hash(key));
    if (found == index_.end()) return nullptr;

    Entry& entry = *found->second.entry;
    if (entry.key != key) return nullptr;
    if (!entry.found_lately) entry.found_lately = true;
    return &entry;
  }

  // Asks for the memory of the keys' entries and values, a step at a time for all of them, and
  // then shows each entry to `touch`.
  template <typename Touch>
  void Prefetch(std::span<const std::string_view> keys, Touch touch) {
    hashes_.clear();
    entries_ahead_.clear();
    for (const std::string_view key : keys) index_.prefetch(hashes_.emplace_back(Hash(key)));
    for (const uint64_t hash : hashes_) {
      const auto found = index_.find(hash);
      if (found == index_.end()) continue;
      const Entry* entry = entries_ahead_.emplace_back(&*found->second.entry);
      __builtin_prefetch(&entry->key);
      __builtin_prefetch(&entry->value);
      __builtin_prefetch(&entry->found_lately);
      for (size_t offset = 0; offset < kPrefetchedBytes; offset += kCacheLineBytes) {
        __builtin_prefetch(found->second.value + offset);
      }
    }
    for (const Entry* entry : entries_ahead_) touch(*entry);
  }

  // Replaces the key's entry. A value that would take much of the cache is not kept.
  void Put(Entry entry);
  void Erase(std::string_view key);
  void Clear();

  // Goes round all entries, one a call, however the cache changes in between. Null after the last.
  const Entry* Next();

  size_t bytes() const { return bytes_; }

 private:
  using Entries = std::list<Entry>;

  static constexpr size_t kCacheLineBytes = 64;
  static constexpr size_t kPrefetchedBytes = 7 * kCacheLineBytes;

  struct Place {
    Entries::iterator entry;
    const char* value = nullptr;
  };

  void Erase(Entries::iterator entry);

  const size_t max_bytes_;
  size_t bytes_ = 0;
  Entries entries_;
  // By the hash of the key. Of two keys with one hash, only the later is kept.
  absl::flat_hash_map<uint64_t, Place> index_;
  std::vector<uint64_t> hashes_;
  std::vector<const Entry*> entries_ahead_;
  Entries::iterator hand_ = entries_.end();    // The next candidate to be dropped.
  Entries::iterator cursor_ = entries_.end();  // Of Next().
};

}  // namespace freshet::gateway
