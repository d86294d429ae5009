#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "pipeline/stage.h"
#include "pipeline/status.h"
#include "sinks/checkpoint.h"
#include "views/plan.h"

namespace freshet {

// What is to be built of one table.
struct BuildOrder {
  std::set<uint32_t> views;    // Rules and feeds too.
  std::set<uint32_t> doubted;  // Those of them whose keys may be wrong meanwhile.
  bool links = false;
  bool sweep = false;            // The sink may hold keys that no row accounts for.
  Key cursor;                    // Rows up to here are done.
  uint64_t rows_per_second = 0;  // Zero for the config's.
  uint64_t number = 0;           // Orders are numbered as they are placed; 0 for none.
};

// Which views and links can be trusted, which are being built, and which must be built again. It
// keeps the checkpoint's progress in step, so that a restart owes the same work.
class Ledger {
 public:
  // Orders whatever `stored` does not vouch for. `occupied` are patterns that `stored` lacks and
  // that match keys in the sink. With `taking_over`, the sink is taken to have every row already.
  Ledger(const Plan& plan, Stage& stage, const Checkpoint& stored,
         const std::set<std::string>& occupied, bool taking_over);

  // Rows of the table may have changed unseen, for `reason`: orders all that is made of them, and
  // gives its feeds a gap. Without `links`, its links are still trusted.
  void Rebuild(uint32_t table, const std::string& reason, bool links = true);
  // The same for the tables that cascades from `table` can reach.
  void RebuildDescendants(uint32_t table, const std::string& reason, bool links);
  // The same for a table whose feeds lack nothing.
  void RebuildKeys(uint32_t table, bool links = true);
  // Orders the documents that hold rows of the table.
  void RebuildDocuments(uint32_t table);
  void Rebuild(const View& view);
  // Orders all of a table that nothing is known to be wrong with.
  void Backfill(uint32_t table, uint64_t rows_per_second);

  // The tables that cascades from `table` can reach.
  std::set<uint32_t> Descendants(uint32_t table) const;

  // While a table has rows that only this process knows to be stale, a restart must rebuild it.
  void SetHasStaleRows(uint32_t table, bool stale);

  // The tables that have an order and are not being built.
  std::vector<uint32_t> Startable() const;
  const BuildOrder& Start(uint32_t table);
  const BuildOrder& running(uint32_t table) const { return tables_[table].running; }
  void Advance(uint32_t table, const Key& cursor, uint64_t rows);
  void Copied(uint32_t table) { tables_[table].copied = true; }
  void Finish(uint32_t table);

  uint64_t last_order() const { return last_order_; }
  bool Finished(uint64_t order) const { return open_.empty() || *open_.begin() > order; }

  // Whether the keys that the view has are right, and whether it also has all that it should.
  bool Ready(const View& view) const { return ready_from_[view.id] < Freshness::kSuspect; }
  bool Built(const View& view) const;
  bool LinksReady(uint32_t table) const {
    return !tables_[table].wanted.links && !tables_[table].running.links;
  }
  // The views whose keys, if the sink has any, may be of another's making.
  const std::vector<uint32_t>& inherited() const { return inherited_; }
  // As Freshness::ready_from. `revision` changes whenever it does, or an order begins or ends.
  const std::vector<uint64_t>& ready_from() const { return ready_from_; }
  uint64_t revision() const { return revision_; }

  // Stages the progress that has changed.
  void Save();

  TableStatus StatusOf(uint32_t table) const;

 private:
  struct Table {
    BuildOrder wanted;
    BuildOrder running;
    bool copied = false;
    bool stale_rows = false;
    uint64_t rows_copied = 0;
  };

  void Resume(uint32_t table, const std::set<std::string>& occupied, bool taking_over);
  void ResumeFeed(const View& feed, const Progress* stored);
  void Forget();
  void Doubt(uint32_t id);
  void Place(uint32_t table);
  void Changed(uint32_t table);
  void SaveOne(ProgressOf kind, const std::string& name, const Progress& progress);

  const Plan& plan_;
  Stage& stage_;
  Checkpoint saved_;
  std::vector<Table> tables_;
  std::vector<uint64_t> ready_from_;
  std::vector<uint32_t> inherited_;
  uint64_t revision_ = 0;
  uint64_t last_order_ = 0;
  std::set<uint64_t> open_;
  std::set<uint32_t> wanted_;
  std::set<uint32_t> unsaved_;
};

}  // namespace freshet
