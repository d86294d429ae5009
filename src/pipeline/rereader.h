#pragma once

#include <optional>
#include <vector>

#include "pipeline/cascades.h"
#include "pipeline/context.h"
#include "pipeline/stale_rows.h"

namespace freshet {

// Reads stale rows from the database, oldest first, and writes them.
class Rereader final : public Job {
 public:
  Rereader(Context& context, StaleRows& stale, Cascades& cascades)
      : context_(context), stale_(stale), cascades_(cascades) {}

  bool Begin() override;
  bool Finish(const Position* position) override;

 private:
  void Write(Row key, Row row, bool settled);

  Context& context_;
  StaleRows& stale_;
  Cascades& cascades_;
  uint32_t table_ = 0;
  std::vector<std::string> taken_;
  std::vector<Row> keys_;  // For each of `taken_`, a row with just its key.
  RowSet read_;
  std::optional<Window> window_;
};

}  // namespace freshet
