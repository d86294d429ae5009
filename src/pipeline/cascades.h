#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <vector>

#include "pipeline/context.h"
#include "pipeline/ledger.h"
#include "pipeline/link_store.h"
#include "pipeline/stale_rows.h"

namespace freshet {

// Plays out the foreign-key actions that a log leaves out, as changes to the child rows in the
// parent's own transaction. Where it cannot tell which rows those are, it orders a rebuild.
class Cascades {
 public:
  Cascades(Context& context, Ledger& ledger, StaleRows& stale)
      : context_(context), ledger_(ledger), stale_(stale), links_(context) {}

  using Consumer = std::function<void(const Change&)>;

  // Passes on `changes`, each followed by what it sets off. Those last until links().Flush().
  void Expand(std::span<const Change> changes, const Consumer& consume);

  // The tables that cascades from `changes` can reach.
  std::set<uint32_t> Reach(std::span<const Change> changes) const;
  // For a plan that keeps no links: gives the feeds of those tables a gap.
  void NoteGaps(std::span<const Change> changes);

  // Links rows that were read from the database, and are known to have no other links.
  void AddRows(uint32_t table, std::span<const Row> rows);
  // The same for rows that may have. Each is a pair of a row with its key, and the row or null.
  void ReplaceRows(uint32_t table, std::span<const std::pair<Row, Row>> rows);

  // Whether a cascade during `window` may have changed `row`, which has no links yet.
  bool Reached(const Window& window, uint32_t table, Row row);

  LinkStore& links() { return links_; }

 private:
  bool AllLinked(uint32_t table) const {
    return ledger_.LinksReady(table) && !stale_.MayHaveUnlinked(table);
  }
  void Prefetch(std::span<const Change> changes);
  bool NeedsRecord(const Change& change) const;
  void Relink(const Change& change);
  void Fire(const Change& change, const Consumer& consume, std::vector<Change>& effects);
  Change Effect(const Link& link, Cascade::Action action, const Change& cause, Cell* child);

  Context& context_;
  Ledger& ledger_;
  StaleRows& stale_;
  LinkStore links_;
};

}  // namespace freshet
