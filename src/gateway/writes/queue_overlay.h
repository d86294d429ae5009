#pragma once

#include <memory>
#include <string>

#include "gateway/reads/overlay.h"
#include "gateway/writes/job.h"
#include "gateway/writes/write_behind.h"

namespace freshet::gateway {

// One loop's Scopes for the latest plan.
class ScopeCache {
 public:
  explicit ScopeCache(const Mirror& mirror) : mirror_(mirror) {}

  const std::shared_ptr<const Scopes>& Latest();

 private:
  const Mirror& mirror_;
  uint64_t generation_ = 0;
  std::shared_ptr<const Scopes> scopes_;
};

// The backlog as one loop's reads see it. An entry that names rows as the writes did gets them laid
// over its value. For any other entry of the table, only the database can tell which keys they
// change, so its reads wait for them. So do reads of a row whose patch may be out of date.
class QueueOverlay final : public Overlay {
 public:
  QueueOverlay(Worker& worker, const Mirror& mirror, WriteBehind& behind)
      : worker_(worker), behind_(behind), scopes_(mirror) {}

  bool MayHold(const View& view, std::string_view key) override;
  bool Queued(const View& view) override;
  void Read(const View& view, std::string_view key, std::function<void(Layer)> done) override;
  void Flush(OnReply done) override;

  // WriteBehind::Await(), with an error reply or nothing for `done`, on the loop.
  void Await(WriteBehind::Wait wait, OnReply done);

 private:
  std::string RowId(const View& view, std::string_view key);

  Worker& worker_;
  WriteBehind& behind_;
  ScopeCache scopes_;
  Key values_;
};

}  // namespace freshet::gateway
