#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "http/api.h"
#include "pipeline/mirror.h"
#include "redis/resp.h"
#include "views/view.h"

namespace freshet::http {

// A key that holds a row: a hash or a JSON string of one of the config's `keys`. No route reads any
// other, since Freshet's Redis user can read what the API's clients should not.
struct MappedKey {
  // Throws HttpError.
  static MappedKey Find(const Served& served, std::string key);

  std::string_view read_command() const {
    return view->entry.shape == Shape::kHash ? "HGETALL" : "GET";
  }

  // The JSON of a reply to read_command(), with none but the view's columns. Nothing if the key is
  // absent. `strays` receives the number of a hash's other fields.
  std::optional<std::string> ValueJson(resp::Cursor reply, size_t* strays = nullptr) const;

  std::string key;
  Key values;                                  // Of the view's `key_columns`.
  std::shared_ptr<const Freshness> freshness;  // Keeps `view` alive.
  const View* view = nullptr;
};

}  // namespace freshet::http
