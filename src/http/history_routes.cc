#include "http/history_routes.h"

#include <fmt/core.h>

#include <mutex>

#include "sinks/history/file.h"
#include "sinks/history/followers.h"
#include "sinks/history/reader.h"
#include "sinks/history/text.h"
#include "views/key_pattern.h"

namespace freshet::http {
namespace {

class HistoryApi {
 public:
  explicit HistoryApi(const Config& config)
      : config_(config),
        reader_(history::PathOf(config), config.tables),
        followers_({history::PathOf(config), config.tables}) {}

  // One at a time: overlapping reads would keep the write-ahead log from being reused.
  Reply Answer(Reply (HistoryApi::*handle)(const Request&), const Request& request) {
    if (!config_.history) {
      throw HttpError(404, "this config has no history", "add `history: {tables: [...]}` to it");
    }
    const std::lock_guard lock(mutex_);
    try {
      return (this->*handle)(request);
    } catch (const Error& error) {
      // The filters are parsed as the command's flags are.
      if (error.kind() == ErrorKind::kConfig) throw HttpError(400, error.cause(), error.cure());
      throw;
    }
  }

  Reply Events(const Request& request) {
    const history::Selection selection = Select(request);
    const std::string order = request.Param("order").value_or("asc");
    if (order != "asc" && order != "desc") {
      throw HttpError(400, "`order` is neither asc nor desc", "give one of them");
    }
    const history::Range range{Id(request, "after", 0), Id(request, "before", history::kLatest),
                               order == "desc"};
    const uint64_t limit = request.Number("limit", kUsualPage, kLargestPage);
    if (limit == 0) throw HttpError(400, "`limit` is zero", "give 1 or more");
    std::string body = R"({"events":[)";
    uint64_t count = 0;
    int64_t last = 0;
    bool more = false;
    const history::Extent extent = reader_.Read(selection, range, [&](const auto& record) {
      more = count == limit || body.size() > kPageBytes;
      if (more) return false;
      if (count++ > 0) body += ',';
      history::AppendJson(record, body);
      last = record.id;
      return true;
    });
    body += fmt::format(R"(],"next":{},"last_id":{}}})", more ? std::to_string(last) : "null",
                        extent.last_id);
    return Reply::Json(std::move(body));
  }

  Reply Follow(const Request& request) {
    const history::Selection selection = Select(request);
    const history::Extent extent = reader_.ReadExtent();
    const std::string resumed = request.Header("last-event-id").value_or("");
    const bool from_now = resumed.empty() && request.Param("after") == "now";
    std::optional place = history::Place{extent.last_id, extent.file};
    if (!from_now) {
      place =
          history::Place::Parse(resumed.empty() ? request.Param("after").value_or("0") : resumed);
    }
    if (!place) {
      throw HttpError(400, "`after` or Last-Event-ID is not an event's id",
                      "give the id of the last event that you have, or `after=now`");
    }
    try {
      extent.Check(*place);
    } catch (const Error& error) {
      throw HttpError(409, error.cause(), error.cure());
    }
    return Reply::Events([this, selection, place, from_now](EventStream& stream) {
      // So that a client that reconnects before its first event misses nothing.
      if (from_now && !stream.Write(fmt::format("id: {}\n\n", place->Text()))) return;
      followers_.Follow(selection, *place, [&](std::string_view events) {
        return events.empty() ? stream.Alive() : stream.Write(events);
      });
    });
  }

  Reply RowAsOf(const Request& request) {
    const history::Selection row = history::ParseSelection(
        {.table = request.Required("table"), .key = request.Required("key")}, config_, reader_);
    const std::string time = request.Param("as_of").value_or("");
    const int64_t time_us = time.empty() ? history::kLatest : history::ParseTime(time);
    return Reply::Json(
        history::RowStateJson(row, time_us, reader_.AsOf(row.table, *row.key, time_us)));
  }

  Reply Stats(const Request& request) {
    return Reply::Json(history::StatisticsJson(reader_.Summarize(Select(request).table)));
  }

 private:
  static constexpr uint64_t kUsualPage = 100;
  static constexpr uint64_t kLargestPage = 1000;
  static constexpr size_t kPageBytes = size_t{4} << 20;

  static int64_t Id(const Request& request, std::string_view name, int64_t fallback) {
    return static_cast<int64_t>(request.Number(name, fallback, history::kLatest));
  }

  history::Selection Select(const Request& request) {
    const auto text = [&](std::string_view name) { return request.Param(name).value_or(""); };
    return history::ParseSelection({text("table"), request.Param("key"), text("op"), text("txn"),
                                    text("since"), text("until")},
                                   config_, reader_);
  }

  const Config& config_;
  std::mutex mutex_;
  history::Reader reader_;
  history::Followers followers_;
};

}  // namespace

Routes HistoryRoutes(const Deployment& deployment) {
  const auto api = std::make_shared<HistoryApi>(deployment.config());
  const auto route = [&](const std::string& name, std::vector<std::string> query, auto handle) {
    return Route{"GET", "/v1/history/" + name, std::move(query),
                 [api, handle](const Request& request) { return api->Answer(handle, request); }};
  };
  return {
      route("events",
            {"table", "key", "op", "txn", "since", "until", "after", "before", "order", "limit"},
            &HistoryApi::Events),
      route("follow", {"table", "key", "op", "txn", "since", "until", "after"},
            &HistoryApi::Follow),
      route("row", {"table", "key", "as_of"}, &HistoryApi::RowAsOf),
      route("stats", {"table"}, &HistoryApi::Stats)};
}

std::string HistoryKey(const Key& values) {
  std::vector<std::string> literals(values.size() + 1, ":");
  literals.front().clear();
  literals.back().clear();
  std::string key =
      KeyPattern(std::move(literals), std::vector<bool>(values.size())).Render(values);
  history::MakeKeyText(key);
  return key;
}

}  // namespace freshet::http
