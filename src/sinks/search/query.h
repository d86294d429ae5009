#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "config/search.h"

namespace freshet::search {

inline constexpr size_t kMostQueryBytes = 4096;
inline constexpr size_t kMostQueryTerms = 32;
inline constexpr size_t kMostHits = 1000;
inline constexpr size_t kDeepestHit = 10'000;  // For `offset` and `limit` together.

// Searches one of `config.indexes`. `query` is terms with spaces between, which must all match:
// `word`, `"a phrase"`, `field:word` or `customer.name:"a phrase"`. Nothing else in it is special,
// and with no terms every document matches. Returns, with each document as it was written,
//
//   {"total": 1, "hits": [{"id": "7", "score": 0.28, "document": {...}}]}
//
// Thread-safe. Throws kRejected for an unknown index or a bad query, and kUnavailable or kConfig if
// the server does not answer it.
std::string Search(const SearchConfig& config, std::string_view index, std::string_view query,
                   size_t limit, size_t offset);

// The `query` member of the request. Throws kRejected.
std::string TranslateQuery(std::string_view query);

}  // namespace freshet::search
