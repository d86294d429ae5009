#include "sinks/search/query.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "sinks/search/client.h"
#include "sinks/search/cluster.h"
#include "views/json.h"

namespace freshet::search {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";

Error BadQuery(const std::string& cause) {
  return {ErrorKind::kRejected, cause,
          R"(write terms such as status:PAID, name:"Ada Lovelace" or a word alone)"};
}

// Takes one term off the front of `rest`.
std::string TakeTerm(std::string_view& rest) {
  std::string_view field;
  if (const size_t end = rest.find_first_of(": \t\r\n\""); end != rest.npos && rest[end] == ':') {
    field = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    if (field.empty()) throw BadQuery("a term has no field before its colon");
  }
  const bool phrase = rest.starts_with('"');
  const size_t end =
      phrase ? rest.find('"', 1) : std::min(rest.find_first_of(kSpaces), rest.size());
  if (end == rest.npos) throw BadQuery("a phrase has no closing quote");
  const std::string_view text = phrase ? rest.substr(1, end - 1) : rest.substr(0, end);
  if (text.empty()) throw BadQuery("a term has no text");
  rest.remove_prefix(phrase ? end + 1 : end);
  // Only multi_match takes a phrase leniently, but it reads * and ^ in a field's name.
  if (field.find_first_of("*^") != field.npos) throw BadQuery("a field's name cannot have * or ^");
  return fmt::format(
      R"({{"multi_match":{{"query":{},{}"type":"{}","operator":"and","lenient":true}}}})",
      json::Quoted(text),
      field.empty() ? "" : fmt::format(R"("fields":[{}],)", json::Quoted(field)),
      phrase ? "phrase" : "best_fields");
}

std::string RenderHits(simdjson::padded_string_view text) {
  const auto raw = [](simdjson::ondemand::value value) {
    return Trim(simdjson::to_json_string(value).value());
  };
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document reply = parser.iterate(text);
  simdjson::ondemand::object result = reply["hits"];
  const uint64_t total = result["total"]["value"];
  std::vector<std::string> hits;
  for (simdjson::ondemand::object hit : result["hits"]) {
    const std::string_view id = raw(hit["_id"]);
    const std::string_view score = raw(hit["_score"]);
    hits.push_back(
        fmt::format(R"({{"id":{},"score":{},"document":{}}})", id, score, raw(hit["_source"])));
  }
  return fmt::format(R"({{"total":{},"hits":[{}]}})", total, Join(hits, ","));
}

}  // namespace

std::string TranslateQuery(std::string_view query) {
  if (query.size() > kMostQueryBytes) throw BadQuery("the query is longer than 4,096 bytes");
  if (!simdjson::validate_utf8(query)) throw BadQuery("the query is not UTF-8");
  std::vector<std::string> terms;
  for (size_t start = query.find_first_not_of(kSpaces); start != query.npos;
       start = query.find_first_not_of(kSpaces)) {
    if (terms.size() == kMostQueryTerms) throw BadQuery("the query has more than 32 terms");
    query.remove_prefix(start);
    terms.push_back(TakeTerm(query));
  }
  return fmt::format(R"({{"bool":{{"must":[{}]}}}})", Join(terms, ","));
}

std::string Search(const SearchConfig& config, std::string_view index, std::string_view query,
                   size_t limit, size_t offset) {
  if (!config.indexes.contains(index)) {
    std::vector<std::string> names;
    names.reserve(config.indexes.size());
    for (const auto& [name, given] : config.indexes) names.push_back(name);
    throw Error(ErrorKind::kRejected,
                fmt::format("there is no index `{}`", Printable(index.substr(0, 200))),
                fmt::format("search one of {}", Join(names, ", ")));
  }
  if (limit > kMostHits || offset > kDeepestHit - limit) {
    throw Error(ErrorKind::kRejected, "a search gives 1,000 hits at a time, of the first 10,000",
                "lower `limit` or `offset`, or narrow the query");
  }
  const std::string body =
      fmt::format(R"({{"query":{},"size":{},"from":{},"track_total_hits":true}})",
                  TranslateQuery(query), limit, offset);
  Client client(config);
  client.LimitRequests(Client::kLongestRead);
  if (client.SendOnce("POST", PathOf(index) + "/_search?allow_partial_search_results=false",
                      body) == 400) {
    throw BadQuery(client.Failure().cause());
  }
  if (!client.ok()) throw client.Failure();
  try {
    return RenderHits(client.Padded());
  } catch (const simdjson::simdjson_error&) {
    throw client.Unreadable();
  }
}

}  // namespace freshet::search
