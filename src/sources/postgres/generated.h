#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/batch.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/row_decoder.h"

namespace freshet::postgres {

// Computes the generated columns that the log leaves out, by having the database evaluate their
// expressions over the logged rows. That gives each its value as of the change, which reading the
// table would not.
class Generator {
 public:
  explicit Generator(Connection& connection) : connection_(connection) {}

  // Fills in and clears `missing`, with a query for each column. A cell that cannot be computed
  // stays unknown; if it is part of the key, its change becomes a kReset.
  void Fill(std::vector<MissingCell>& missing, Batch& batch);

 private:
  // Returns how many of `cells`, which share a formula, it has filled.
  size_t Evaluate(std::span<const MissingCell> cells, Arena& arena);
  const std::string& SelectList(const Layout& layout, const Formula& formula);

  Connection& connection_;
  std::map<const Formula*, std::string> select_lists_;
};

}  // namespace freshet::postgres
