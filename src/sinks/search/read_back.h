#pragma once

#include <span>
#include <string>
#include <vector>

#include "sinks/search/state.h"
#include "sinks/sink.h"

// Reads of the indexes that searches go to: Sink::Compare, Sink::Recall and Sink::ScanKeys.
namespace freshet::search {

std::vector<Drift> CompareDocuments(Client& client, const Layout& layout, const View& view,
                                    std::span<const Row> rows);

std::vector<Row> RecallRows(Client& client, const Layout& layout, const View& view,
                            std::span<const std::string> keys, Arena& arena);

std::vector<std::string> ScanDocuments(Client& client, const Layout& layout,
                                       const std::string& prefix, std::string& cursor);

}  // namespace freshet::search
