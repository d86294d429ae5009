#pragma once

#include <set>
#include <string>

#include "config/search.h"
#include "views/view.h"

namespace freshet::search {

// The `settings` and `mappings` members of a request that creates the view's index: what `given`
// says, over mappings made from the columns' types that take every value a column can hold.
std::string IndexDefinition(const View& view, const SearchIndex& given);

// The request that maps the view's columns that are not `known`. Empty if there are none.
std::string AddedMappings(const View& view, const std::set<std::string, std::less<>>& known);

}  // namespace freshet::search
