#include "sinks/search/links.h"

#include <fmt/core.h>

#include <set>
#include <utility>

#include "core/text.h"
#include "sinks/search/cluster.h"
#include "sinks/search/documents.h"

namespace freshet::search {
namespace {

// The servers take prefixes of 1,000 bytes, and 1,024 clauses.
constexpr size_t kHeadDigits = 400;
constexpr size_t kPrefixesPerSearch = 500;

std::string PrefixQuery(std::span<const std::string> prefixes) {
  std::vector<std::string> clauses;
  for (const std::string& prefix : prefixes) {
    clauses.push_back(
        fmt::format(R"({{"prefix":{{"head":"{}"}}}})", Hex(prefix).substr(0, kHeadDigits)));
  }
  return fmt::format(R"("query":{{"bool":{{"should":[{}]}}}})", Join(clauses, ","));
}

}  // namespace

void LinkEdits::Add(const std::string& index, std::string_view link, bool present) {
  if (index != index_) text_.append(index_ = index).push_back(' ');
  text_.append(present ? "+" : "-").append(Hex(link)).push_back(' ');
}

std::string LinkEdits::Take() {
  index_.clear();
  return std::exchange(text_, {});
}

void LinkEdits::ToWrites(std::string_view edits, Writes& writes) {
  std::string_view index;
  for (const std::string_view word : Split(Trim(edits), ' ')) {
    if (!word.starts_with('+') && !word.starts_with('-')) {
      index = word;
      continue;
    }
    const std::string_view link = word.substr(1);
    const std::string document =
        word[0] == '-' ? ""
                       : fmt::format(R"({{"head":"{}","tail":"{}"}})", link.substr(0, kHeadDigits),
                                     link.substr(std::min(link.size(), kHeadDigits)));
    writes.Add({index, Sha256Hex(link).substr(0, 32), document});
  }
}

std::optional<std::vector<std::vector<std::string>>> SearchLinks(
    Client& client, const std::string& index, std::span<const std::string> prefixes, size_t limit) {
  std::set<std::string> links;
  for (size_t at = 0; at < prefixes.size(); at += kPrefixesPerSearch) {
    const std::string query =
        PrefixQuery(prefixes.subspan(at, std::min(kPrefixesPerSearch, prefixes.size() - at)));
    std::string cursor;
    do {
      for (const Json hit : NextHits(client, index, query, cursor)) {
        const auto link =
            Unhex(fmt::format("{}{}", TextAt(hit, "/_source/head"), TextAt(hit, "/_source/tail")));
        if (link) links.insert(*link);
      }
      if (links.size() > limit) {
        EndScroll(client, cursor);
        return std::nullopt;
      }
    } while (!cursor.empty());
  }
  std::vector<std::vector<std::string>> found(prefixes.size());
  for (size_t i = 0; i < prefixes.size(); ++i) {
    for (auto link = links.lower_bound(prefixes[i]);
         link != links.end() && link->starts_with(prefixes[i]); ++link) {
      found[i].push_back(*link);
    }
  }
  return found;
}

}  // namespace freshet::search
