#pragma once

#include <span>
#include <string>
#include <vector>

#include "sinks/search/state.h"
#include "sinks/sink.h"

// What `verify` asks of the indexes that searches go to: Sink::Compare and Sink::ScanKeys.
namespace freshet::search {

std::vector<Drift> CompareDocuments(Client& client, const Layout& layout, const View& view,
                                    std::span<const Row> rows);

std::vector<std::string> ScanDocuments(Client& client, const Layout& layout,
                                       const std::string& prefix, std::string& cursor);

}  // namespace freshet::search
