#include "http/route.h"

#include <fmt/core.h>

#include "core/log.h"
#include "core/text.h"
#include "views/json_object.h"

namespace freshet::http {

std::string Request::Required(std::string_view name) const {
  if (std::optional<std::string> value = Param(name)) return *std::move(value);
  throw HttpError(400, fmt::format("`{}` is missing", name),
                  fmt::format("add `{}=...` to the query", name));
}

uint64_t Request::Number(std::string_view name, uint64_t fallback, uint64_t most) const {
  const std::optional<std::string> text = Param(name);
  if (!text) return fallback;
  const std::optional<uint64_t> number = ParseNumber<uint64_t>(*text);
  if (number && *number <= most) return *number;
  throw HttpError(400, fmt::format("`{}` is not a number that it can be", name),
                  fmt::format("give a whole number from 0 to {}", most));
}

Reply ErrorReply(const Error& error) {
  Reply reply = Reply::Json(JsonObject().Raw("error", ErrorJson(error)).Finish());

  const auto* const own = dynamic_cast<const HttpError*>(&error);
  reply.status = error.kind() == ErrorKind::kRejected ? 400 : 503;
  if (own != nullptr) reply.status = own->status();
  if (reply.status == 401) reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (reply.status == 429) reply.headers.emplace_back("Retry-After", "1");
  return reply;
}

Reply FailureReply(const std::exception& error) {
  if (const auto* const known = dynamic_cast<const Error*>(&error)) return ErrorReply(*known);
  log::Failure("an HTTP request failed: {}", error.what());
  return ErrorReply(HttpError(500, "the request met a fault in Freshet",
                              "report it, with the last lines of the log"));
}

}  // namespace freshet::http
