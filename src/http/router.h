#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "core/time.h"
#include "http/guard.h"
#include "http/route.h"
#include "http/workers.h"

namespace freshet::http {

// Takes a request past the guard to its route, once that has a place for it. It knows no socket,
// and none of its calls waits for a handler. Thread-safe.
class Router {
 public:
  Router(Guard guard, Routes routes);
  // Waits for the requests that are at work, and leaves the others unanswered.
  ~Router();

  // Throws what Answer() would refuse the request with, going by all but its body.
  void Admit(Request request) { Resolve(request); }
  // Every failure is a reply.
  void Answer(Request request, Respond respond);
  // Refuses the requests that have waited too long for a place.
  void Expire(Clock::time_point now);

 private:
  struct Job {
    Request request;
    Respond respond;
    Clock::time_point deadline;
  };
  struct Entry {
    Route route;
    std::vector<std::string_view> segments;  // Of `route.path`.
    size_t at_work = 0;
    std::deque<Job> waiting;
  };

  // Sets `params` too.
  Entry& Resolve(Request& request);
  HttpError NoRoute(const std::vector<std::string_view>& segments, std::string_view path) const;
  void Start(Entry& entry, Job job);
  void Leave(Entry& entry);

  Guard guard_;
  std::list<Entry> entries_;
  std::mutex mutex_;  // For each entry's `at_work` and `waiting`.
  std::condition_variable left_;
  Workers workers_;
};

}  // namespace freshet::http
