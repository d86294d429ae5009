#include "http/router.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <span>
#include <utility>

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

Router::Router(Guard guard, Routes routes) : guard_(std::move(guard)) {
  for (Route& route : routes) {
    Entry& entry = entries_.emplace_back();
    entry.route = std::move(route);
    entry.segments = Segments(entry.route.path);
  }
}

Router::~Router() {
  std::unique_lock lock(mutex_);
  for (Entry& entry : entries_) entry.waiting.clear();
  left_.wait(lock, [this] { return std::ranges::none_of(entries_, &Entry::at_work); });
}

void Router::Answer(Request request, Respond respond) {
  Entry* entry = nullptr;
  try {
    entry = &Resolve(request);
  } catch (const std::exception& error) {
    respond(FailureReply(error));
    return;
  }
  Job job{std::move(request), std::move(respond)};
  std::unique_lock lock(mutex_);
  if (entry->at_work < entry->route.most_at_once) {
    ++entry->at_work;
    lock.unlock();
    Start(*entry, std::move(job));
  } else {
    job.deadline = Clock::now() + kTurnPatience;
    entry->waiting.push_back(std::move(job));
  }
}

void Router::Start(Entry& entry, Job job) {
  const Respond finish = [this, &entry, respond = std::move(job.respond)](Reply reply) {
    respond(std::move(reply));
    Leave(entry);
  };
  const Route& route = entry.route;
  const auto attempt = [](const auto& work) -> std::optional<Reply> {
    try {
      return work();
    } catch (const std::exception& error) {
      return FailureReply(error);
    }
  };
  std::optional<Reply> failure = attempt([&] {
    if (route.start) {
      route.start(job.request, finish);
    } else {
      workers_.Run([&route, attempt, finish, request = std::move(job.request)] {
        finish(*attempt([&] { return route.handle(request); }));
      });
    }
    return std::nullopt;
  });
  if (failure) finish(*std::move(failure));
}

// The place goes to the request that has waited longest.
void Router::Leave(Entry& entry) {
  std::unique_lock lock(mutex_);
  if (entry.waiting.empty()) {
    if (--entry.at_work == 0) left_.notify_all();
    return;
  }
  Job next = std::move(entry.waiting.front());
  entry.waiting.pop_front();
  lock.unlock();
  Start(entry, std::move(next));
}

void Router::Expire(Clock::time_point now) {
  std::vector<std::pair<const Route*, Respond>> late;
  {
    const std::scoped_lock lock(mutex_);
    for (Entry& entry : entries_) {
      for (; !entry.waiting.empty() && entry.waiting[0].deadline <= now;
           entry.waiting.pop_front()) {
        late.emplace_back(&entry.route, std::move(entry.waiting[0].respond));
      }
    }
  }
  for (const auto& [route, respond] : late) {
    respond(ErrorReply(HttpError(
        429, fmt::format("{} requests to {} are at work", route->most_at_once, route->path),
        "try again, with fewer at once; /v1/status shows if a server is down")));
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
