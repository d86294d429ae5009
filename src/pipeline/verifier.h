#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "pipeline/context.h"
#include "pipeline/documents.h"
#include "pipeline/key_sweep.h"
#include "pipeline/row_walk.h"
#include "pipeline/status.h"

namespace freshet {

// Compares every view with the database, once. It judges only what a Window shows to be as it was
// read, so live writes raise no false alarm.
class Verifier final : public Job {
 public:
  struct Options {
    bool repair = false;
    // Whether to judge this row, which may have only the view's key columns. One that the pipeline
    // already knows to be out of date is not drift. Asked only of rows that differ.
    std::function<bool(const View&, Row)> judge = [](const View&, Row) { return true; };
    const Documents* documents = nullptr;  // Of the pipeline, if one is running.
  };

  Verifier(Context& context, Options options);

  bool Begin() override;
  // The sink must have no writes waiting.
  bool Finish(const Position* position) override;

  bool done() const { return done_; }
  const VerifyReport& report() const { return report_; }
  const std::set<uint32_t>& drifted_tables() const { return drifted_; }

 private:
  void ReadDocuments(const RowWalk& walk);
  bool Passed(const Position* position);
  void CompareChunk(const RowWalk& walk);
  void Compare(const View& view, const std::vector<Row>& rows);
  void TakeOrphans();
  void Record(const View& view, uint64_t& count, std::string_view kind, std::string_view key,
              std::string_view member);

  Context& context_;
  Options options_;
  uint32_t next_table_ = 0;
  std::optional<RowWalk> walk_;
  // The chunk's documents, and what watches their keys in that order.
  std::vector<std::pair<const View*, std::vector<Row>>> documents_;
  Arena embeds_;
  std::optional<Window> keys_;
  PositionPtr keys_barrier_;
  int keys_moves_ = 0;
  KeySweep sweep_;
  bool reading_ = false;
  bool done_ = false;
  VerifyReport report_;
  std::set<uint32_t> drifted_;
};

// Verifies a sink that no pipeline is writing to.
VerifyReport VerifyAtRest(const Plan& plan, Database& database, Sink& sink,
                          const std::function<void(const VerifyReport&)>& progress);

}  // namespace freshet
