#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "pipeline/context.h"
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
  };

  Verifier(Context& context, Options options);

  bool Begin() override;
  // The sink must have no writes waiting.
  bool Finish(const Position* position) override;

  bool done() const { return done_; }
  const VerifyReport& report() const { return report_; }
  const std::set<uint32_t>& drifted_tables() const { return drifted_; }

 private:
  void CompareChunk(const RowWalk& walk);
  void TakeOrphans();
  void Record(const View& view, uint64_t& count, std::string_view kind, std::string_view key);

  Context& context_;
  Options options_;
  uint32_t next_table_ = 0;
  std::optional<RowWalk> walk_;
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
