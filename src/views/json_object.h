#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/error.h"
#include "core/text.h"
#include "views/json.h"

namespace freshet {

// Writes an object, a member at a time.
class JsonObject {
 public:
  JsonObject& Raw(std::string_view name, std::string_view json) {
    if (text_.size() > 1) text_.push_back(',');
    json::AppendString(name, text_);
    text_.append(":").append(json);
    return *this;
  }
  JsonObject& Text(std::string_view name, std::string_view text) {
    return Raw(name, json::Quoted(text));
  }
  JsonObject& TextOrNull(std::string_view name, std::string_view text) {
    return text.empty() ? Raw(name, "null") : Text(name, text);
  }
  JsonObject& Number(std::string_view name, std::integral auto number) {
    return Raw(name, std::to_string(number));
  }
  JsonObject& NumberOrNull(std::string_view name, std::optional<uint64_t> number) {
    return number ? Number(name, *number) : Raw(name, "null");
  }
  JsonObject& Flag(std::string_view name, bool flag) { return Raw(name, flag ? "true" : "false"); }
  JsonObject& Array(std::string_view name, std::span<const std::string> items) {
    return Raw(name, "[" + Join(items, ",") + "]");
  }

  std::string Finish() { return std::move(text_.append("}")); }

 private:
  std::string text_ = "{";
};

inline std::string ErrorJson(const std::optional<Error>& error) {
  if (!error) return "null";
  return JsonObject().Text("cause", error->cause()).Text("cure", error->cure()).Finish();
}

}  // namespace freshet
