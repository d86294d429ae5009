#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/context.h"
#include "pipeline/ledger.h"
#include "pipeline/net.h"
#include "pipeline/stale_rows.h"

namespace freshet {

// Where the log says only that a value is unchanged, the sink has it, being exactly as of the
// position. It is left there if the rest of its row can be written around it, and else read back.
class Holes {
 public:
  Holes(Context& context, const Ledger& ledger, const StaleRows& stale)
      : context_(context), ledger_(ledger), stale_(stale) {}

  // Marks the rows that are to be patched, and fills what it can of the others with text that lasts
  // until Clear(). For before any of them is staged.
  void Mend(std::vector<NetRow>& rows);
  void Clear() { recalled_.Clear(); }

 private:
  void MarkPatches(std::vector<NetRow>& rows);
  bool MayPatch(const NetRow& row) const;
  void Recall(std::vector<NetRow>& rows);
  void RecallFrom(const View& view, const std::vector<const NetRow*>& rows);

  Context& context_;
  const Ledger& ledger_;
  const StaleRows& stale_;
  Arena recalled_;
};

}  // namespace freshet
