#include "gateway/reads/value_cache.h"

#include <utility>

namespace freshet::gateway {
namespace {

size_t EntryBytes(const ValueCache::Entry& entry) {
  // The list's node, and a slot in an index that may be less than half full.
  constexpr size_t kBookkeepingBytes = 96;
  return sizeof entry + kBookkeepingBytes + entry.key.size() + entry.value->memory_bytes();
}

}  // namespace

void ValueCache::Put(Entry entry) {
  Erase(entry.key);
  const size_t bytes = EntryBytes(entry);
  if (bytes > max_bytes_ / 8) return;
  while (bytes_ + bytes > max_bytes_) {
    if (hand_ == entries_.end()) hand_ = entries_.begin();
    const auto candidate = hand_++;
    if (!std::exchange(candidate->found_lately, false)) Erase(candidate);
  }
  const auto added = entries_.insert(hand_, std::move(entry));
  index_[Hash(added->key)] = {added, reinterpret_cast<const char*>(added->value.get())};
  bytes_ += bytes;
}

void ValueCache::Erase(std::string_view key) {
  const auto found = index_.find(Hash(key));
  if (found != index_.end()) Erase(found->second.entry);
}

void ValueCache::Erase(Entries::iterator entry) {
  if (hand_ == entry) ++hand_;
  if (cursor_ == entry) ++cursor_;
  bytes_ -= EntryBytes(*entry);
  index_.erase(Hash(entry->key));
  entries_.erase(entry);
}

void ValueCache::Clear() {
  index_.clear();
  entries_.clear();
  hand_ = cursor_ = entries_.end();
  bytes_ = 0;
}

const ValueCache::Entry* ValueCache::Next() {
  if (cursor_ != entries_.end()) return &*cursor_++;
  cursor_ = entries_.begin();
  return nullptr;
}

}  // namespace freshet::gateway
