#include "http/router.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <span>

#include "core/log.h"
#include "core/text.h"

namespace freshet::http {
namespace {

constexpr std::chrono::seconds kTurnPatience{2};
constexpr size_t kMaxQuotedBytes = 100;

bool IsPlaceholder(std::string_view segment) { return segment.starts_with('{'); }

bool Fits(std::span<const std::string_view> pattern, std::span<const std::string_view> path) {
  if (!pattern.empty() && pattern.back() == "*") {
    pattern = pattern.first(pattern.size() - 1);
    path = path.first(std::min(path.size(), pattern.size()));
  }
  return std::ranges::equal(pattern, path, [](std::string_view want, std::string_view have) {
    return IsPlaceholder(want) ? !have.empty() : want == have;
  });
}

std::vector<std::string_view> Segments(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  return Split(path, '/');
}

std::string FormDecoded(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return PercentDecoded(spaced);
}

void ParseQuery(std::string_view query, Request& request) {
  for (const std::string_view pair : Split(query, '&')) {
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    request.query.emplace_back(FormDecoded(pair.substr(0, equals)),
                               equals == pair.npos ? "" : FormDecoded(pair.substr(equals + 1)));
  }
}

void TakeQuery(const Route& route, Request& request) {
  for (const auto& [name, value] : request.query) {
    if (std::ranges::count(route.query, name) == 0) {
      const std::string shown = Printable(name.substr(0, kMaxQuotedBytes));
      throw HttpError(400, fmt::format("{} has no parameter `{}`", route.path, shown),
                      route.query.empty()
                          ? "leave it out"
                          : fmt::format("did you mean `{}`? It has {}", Nearest(shown, route.query),
                                        Join(route.query, ", ")));
    }
    if (!request.params.emplace(name, value).second) {
      throw HttpError(400, fmt::format("`{}` is given twice", name), "give it once");
    }
  }
}

}  // namespace

// One of a route's places, held for a scope.
class Router::Turn {
 public:
  explicit Turn(Entry& entry) : entry_(entry) {
    const size_t most = entry.route.most_at_once;
    std::unique_lock lock(entry.mutex);
    if (!entry.left.wait_for(lock, kTurnPatience, [&] { return entry.at_work < most; })) {
      throw HttpError(429, fmt::format("{} requests to {} are at work", most, entry.route.path),
                      "try again, with fewer at once; /v1/status shows if a server is down");
    }
    ++entry.at_work;
  }
  ~Turn() {
    const std::lock_guard lock(entry_.mutex);
    --entry_.at_work;
    entry_.left.notify_one();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  Entry& entry_;
};

Router::Router(Guard guard, Routes routes) : guard_(std::move(guard)) {
  for (Route& route : routes) {
    Entry& entry = entries_.emplace_back();
    entry.route = std::move(route);
    entry.segments = Segments(entry.route.path);
  }
}

Reply Router::Answer(Request request) {
  try {
    Entry& entry = Resolve(request);
    const Turn turn(entry);
    return entry.route.handle(request);
  } catch (const Error& error) {
    return ErrorReply(error);
  } catch (const std::exception& error) {
    log::Failure("an HTTP request failed: {}", error.what());
    return ErrorReply(HttpError(500, "the request met a fault in Freshet",
                                "report it, with the last lines of the log"));
  }
}

Router::Entry& Router::Resolve(Request& request) {
  const std::string_view target = request.target;
  const std::string_view path = target.substr(0, target.find('?'));
  const std::vector<std::string_view> segments = Segments(path);
  if (request.method == "HEAD") request.method = "GET";
  const std::string& method = request.method;
  const auto entry = std::ranges::find_if(entries_, [&](const Entry& candidate) {
    return (candidate.route.method == method || candidate.route.method == "*") &&
           Fits(candidate.segments, segments);
  });
  guard_.Admit(request, entry == entries_.end() ? Access::kData : entry->route.access);
  if (entry == entries_.end()) throw NoRoute(segments, path);

  if (path.size() < target.size()) ParseQuery(target.substr(path.size() + 1), request);
  // Probes and browsers add queries of their own.
  if (entry->route.access == Access::kData && !entry->route.any_query) {
    TakeQuery(entry->route, request);
  }
  for (size_t i = 0; i < entry->segments.size(); ++i) {
    const std::string_view name = entry->segments[i];
    if (IsPlaceholder(name)) {
      request.params.emplace(name.substr(1, name.size() - 2), PercentDecoded(segments[i]));
    }
  }
  return *entry;
}

HttpError Router::NoRoute(const std::vector<std::string_view>& segments,
                          std::string_view path) const {
  std::vector<std::string> methods;
  std::vector<std::string> paths;
  for (const Entry& entry : entries_) {
    if (Fits(entry.segments, segments)) methods.push_back(entry.route.method);
    if (entry.route.access != Access::kPage) paths.push_back(entry.route.path);
  }
  if (!methods.empty()) {
    return {405, "this path does not take that method", "use " + Join(methods, " or ")};
  }
  return {
      404, "there is no such path",
      fmt::format("did you mean {}? A / in a name is written %2F; /openapi.yaml lists the paths",
                  Nearest(path.substr(0, kMaxQuotedBytes), paths))};
}

}  // namespace freshet::http
