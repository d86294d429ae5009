#include "http/protocol.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <utility>

#include "core/text.h"

namespace freshet::http {
namespace {

namespace beast = boost::beast::http;

constexpr size_t kMaxTargetBytes = size_t{8} << 10;
constexpr size_t kMaxHeadBytes = size_t{64} << 10;
constexpr size_t kMaxBodyBytes = size_t{1} << 20;

void AppendHeader(std::string_view name, std::string_view value, std::string& out) {
  out.append(name).append(": ").append(value).append("\r\n");
}

}  // namespace

HttpError Unreadable(int status) {
  return {status, "the request is malformed, too large or too slow",
          fmt::format("send HTTP/1.1 with a percent-encoded URL of up to {} KB, {} KB of headers "
                      "and {} KB of body, within {} s",
                      kMaxTargetBytes >> 10, kMaxHeadBytes >> 10, kMaxBodyBytes >> 10,
                      kRequestPatience.count())};
}

struct RequestReader::Parser : beast::request_parser<beast::string_body> {};

RequestReader::RequestReader() = default;
RequestReader::~RequestReader() = default;

bool RequestReader::begun() const { return parser_ != nullptr; }

RequestReader::Step RequestReader::Read(std::string_view& bytes) {
  if (!parser_) {
    // Some clients end a body with a line break that they have not counted.
    bytes.remove_prefix(std::min(bytes.find_first_not_of("\r\n"), bytes.size()));
    if (bytes.empty()) return Step::kNeedMore;
    parser_ = std::make_unique<Parser>();
    parser_->header_limit(kMaxHeadBytes);
    parser_->body_limit(kMaxBodyBytes);
    // The library's limits leave out headers that it has already taken, and the framing of chunks.
    allowed_bytes_ = kMaxHeadBytes;
  }
  while (!bytes.empty()) {
    const bool in_body = parser_->is_header_done();
    boost::beast::error_code error;
    const size_t used = parser_->put(
        boost::asio::const_buffer(bytes.data(), std::min(bytes.size(), allowed_bytes_)), error);
    bytes.remove_prefix(used);
    allowed_bytes_ -= used;
    if (error == beast::error::body_limit) throw Unreadable(413);
    if (error && error != beast::error::need_more) throw Unreadable(400);
    if (!in_body && parser_->is_header_done()) TakeHead();
    if (parser_->is_done()) {
      request_.body = std::move(parser_->get().body());
      parser_ = nullptr;
      return Step::kWhole;
    }
    if (allowed_bytes_ <= (error ? bytes.size() : 0)) throw Unreadable(in_body ? 413 : 400);
    if (error) break;
    if (!in_body) return Step::kHead;
  }
  return Step::kNeedMore;
}

void RequestReader::TakeHead() {
  const auto& head = parser_->get();
  if (head.target().size() > kMaxTargetBytes) throw Unreadable(414);
  request_ = {.method = std::string(head.method_string()), .target = std::string(head.target())};
  for (const auto& field : head) {
    const std::string_view value = field.value();
    const auto [header, first] = request_.headers.emplace(Lower(field.name_string()), value);
    if (!first) header->second.append(", ").append(value);
  }
  // Where such a body ends is not known, and none of it may be taken for a request.
  if (request_.headers.contains("transfer-encoding") && !parser_->chunked()) throw Unreadable(400);
  persistence_ = head.version() == 10 ? Persistence::kKeepAndSaySo : Persistence::kKeep;
  if (!parser_->keep_alive()) persistence_ = Persistence::kClose;
  allowed_bytes_ = kMaxBodyBytes + kMaxHeadBytes;
}

void AppendHead(const Reply& reply, Persistence persistence, std::string& out) {
  const std::string_view reason = beast::obsolete_reason(static_cast<beast::status>(reply.status));
  out.append("HTTP/1.1 ").append(std::to_string(reply.status)).append(" ").append(reason);
  out.append(
      "\r\nCache-Control: no-store\r\nCross-Origin-Resource-Policy: same-origin\r\n"
      "X-Content-Type-Options: nosniff\r\n");
  for (const auto& [name, value] : reply.headers) AppendHeader(name, value, out);
  if (reply.follow || !reply.body.empty()) AppendHeader("Content-Type", reply.content_type, out);
  if (!reply.follow && reply.status != 204) {
    AppendHeader("Content-Length", std::to_string(reply.body.size()), out);
  }
  if (persistence != Persistence::kKeep) {
    AppendHeader("Connection", persistence == Persistence::kClose ? "close" : "keep-alive", out);
  }
  out.append("\r\n");
}

}  // namespace freshet::http
