#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "pipeline/context.h"
#include "pipeline/ledger.h"

namespace freshet {

// Keeps the views that have embeds. A document is only ever written from a read of the database,
// made on this thread after the change that called for it became visible. So it never moves back,
// may be newer than the position, and needs no window and no place in the checkpoint.
class Documents {
 public:
  // `commit` stores what has been staged, at a position before the changes that have been noted.
  Documents(Context& context, Ledger& ledger, std::function<void()> commit);

  void Note(const Change& change);
  // Writes each document that the noted changes reach, in bounded memory however many they are.
  void Refresh();

  // Writes those of `rows` that `view` holds. They must have been read since the last batch.
  void Write(const View& view, std::span<const Row> rows);

  // The database says which documents hold a row now, and the log may be behind it: one that held
  // the row until a later change is refreshed only by that change. So where documents must be as
  // new as `barrier`, this moves it on, once for each level of embeds, and says whether `position`
  // has passed it at last. `moves` starts at zero.
  bool Passed(const Position& position, PositionPtr& barrier, int& moves) const;

 private:
  // A document, or one of its embeds.
  struct Part {
    const View* view = nullptr;
    const Part* outer = nullptr;
    const View* document = nullptr;
    std::set<Key> changed;  // Values of the view's key_columns.
  };

  void AddPart(const View& view, const Part* outer, int depth);
  void Note(Part& part, const Change& change);
  void RefreshKeys(const View& document, std::span<const Key> keys);
  void Climb(const Part& part, std::span<const Key> keys);

  Context& context_;
  Ledger& ledger_;
  std::function<void()> commit_;
  std::deque<Part> parts_;
  std::vector<std::vector<Part*>> parts_of_;  // By table.
  std::vector<Part*> changed_;
  int depth_ = 0;
  PositionPtr after_climb_;
  absl::flat_hash_set<std::string> written_;  // By this Refresh().
  std::map<const View*, size_t> slice_rows_;
  size_t uncommitted_bytes_ = 0;
};

}  // namespace freshet
