#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

namespace freshet::redis {

// What Redis holds beside a key that an application fills itself. The gateway writes these keys
// (gateway/aside/scripts.cc has their formats), and the pipeline removes them when a row changes.
//
// Each is good only for one generation: the value of the checkpoint's field `leases`, which is
// replaced when keys go out of date without the log saying which.
class AsideKeys {
 public:
  static constexpr std::chrono::milliseconds kStaleLife{10'000};

  // `own_prefix` is Config::OwnPrefix(). While `on_cluster`, a name has a hash tag that puts it in
  // the slot of its key.
  AsideKeys(std::string own_prefix, std::function<bool()> on_cluster);

  std::string Checkpoint() const { return prefix_ + "checkpoint"; }

  // The lease of FRESHET.FETCH, or the absence that came of it. A change removes it.
  std::string Lease(std::string_view key) const;
  // The count of plain GETs that missed and have not been followed by a SET. It outlives a change.
  std::string Loads(std::string_view key) const;
  // Exists while nothing has changed since those loads were last counted.
  std::string Unchanged(std::string_view key) const;
  // What the key held before its last change.
  std::string Stale(std::string_view generation, std::string_view key) const;
  std::string StalePrefix(std::string_view key) const { return Start("stale:", key); }

 private:
  std::string Name(std::string_view kind, std::string_view key) const;
  // All of a name that comes before the key.
  std::string Start(std::string_view kind, std::string_view key) const;

  std::string prefix_;
  std::function<bool()> on_cluster_;
};

}  // namespace freshet::redis
