#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "http/guard.h"
#include "http/route.h"

namespace freshet::http {

// Takes a request past the guard to its route. It knows no socket. Thread-safe.
class Router {
 public:
  Router(Guard guard, Routes routes);

  // Throws what Answer() would refuse the request with, going by all but its body.
  void Admit(Request request) { Resolve(request); }
  // Every failure is a reply.
  Reply Answer(Request request);

 private:
  struct Entry {
    Route route;
    std::vector<std::string_view> segments;  // Of `route.path`.
    std::mutex mutex;
    std::condition_variable left;
    size_t at_work = 0;
  };
  class Turn;

  // Sets `params` too.
  Entry& Resolve(Request& request);
  HttpError NoRoute(const std::vector<std::string_view>& segments, std::string_view path) const;

  Guard guard_;
  std::list<Entry> entries_;
};

}  // namespace freshet::http
