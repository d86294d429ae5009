#pragma once

#include <span>

#include "core/source.h"
#include "views/view.h"

namespace freshet {

// The most that the embedded rows of the documents in one call may come to.
inline constexpr size_t kMostEmbeddedBytes = size_t{512} << 20;

// Reads what `view` embeds, with a few queries for each embed however many `rows` there are, and
// replaces each row with a wider one in `arena` for View::AppendJson(). A list is in the order of
// its table's key. Throws as Database does, and kConfig past kMostEmbeddedBytes.
void AddEmbeds(Database& database, const View& view, std::span<Row> rows, Arena& arena);

// Database::Lookup by the view's key, leaving in `out` only rows that it holds, with their embeds.
void LookupView(Database& database, const View& view, std::span<const Key> keys, RowSet& out);

}  // namespace freshet
