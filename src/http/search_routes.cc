#include <memory>
#include <mutex>
#include <set>

#include "http/routes.h"
#include "sinks/search/excluded.h"
#include "sinks/search/query.h"

namespace freshet::http {
namespace {

class Searcher {
 public:
  explicit Searcher(const Served& served) : served_(served) {}

  Reply Search(const Request& request) {
    const Config& config = served_.RequireFlow(SinkKind::kSearch).config();
    const std::string index = request.Required("index");
    const uint64_t limit = request.Number("limit", 10, search::kMostHits);
    const uint64_t offset = request.Number("offset", 0, search::kDeepestHit);
    if (config.search->indexes.contains(index)) Vet(config, index);
    return Reply::Json(
        search::Search(*config.search, index, request.Param("q").value_or(""), limit, offset));
  }

 private:
  // An index that has passed once is only ever replaced by one of this config's making.
  void Vet(const Config& config, const std::string& index) {
    if (const std::lock_guard lock(mutex_); vetted_.contains(index)) return;
    search::RequireNoExcludedColumn(config, index);
    const std::lock_guard lock(mutex_);
    vetted_.insert(index);
  }

  Served served_;
  std::mutex mutex_;
  std::set<std::string> vetted_;
};

}  // namespace

Routes SearchRoutes(const Served& served) {
  const auto searcher = std::make_shared<Searcher>(served);
  return {
      {"GET", "/v1/search/{index}", {"q", "limit", "offset"}, [searcher](const Request& request) {
         return searcher->Search(request);
       }}};
}

}  // namespace freshet::http
