#include "http/protocol.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <array>

#include "core/text.h"

namespace freshet::http {
namespace {

constexpr size_t kMaxHeadBytes = size_t{64} << 10;
constexpr size_t kMaxBodyBytes = size_t{1} << 20;
constexpr size_t kMaxFollowers = 512;
constexpr std::chrono::seconds kIdlePatience{30};
constexpr std::chrono::seconds kRequestPatience{10};
constexpr std::chrono::seconds kHeartbeat{15};

class ChunkedEvents final : public EventStream {
 public:
  explicit ChunkedEvents(httplib::DataSink& sink) : sink_(sink) {}

  bool Write(std::string_view events) override {
    if (events.empty()) return Alive();  // An empty chunk would end the reply.
    written_at_ = Clock::now();
    return sink_.write(events.data(), events.size()) && sink_.is_writable();
  }

  bool Alive() override {
    return Clock::now() - written_at_ > kHeartbeat ? Write(":\n\n") : sink_.is_writable();
  }

 private:
  httplib::DataSink& sink_;
  Clock::time_point written_at_ = Clock::now();
};

bool Follow(const std::function<void(EventStream&)>& follow, httplib::DataSink& sink) {
  ChunkedEvents stream(sink);
  try {
    if (stream.Alive()) follow(stream);
  } catch (const Error& error) {
    stream.Write(fmt::format("event: error\ndata: {}\n\n", ErrorReply(error).body));
  }
  sink.done();
  return true;
}

Request Translate(const httplib::Request& parsed) {
  Request request{.method = parsed.method, .target = parsed.target, .body = parsed.body};
  for (const auto& [name, value] : parsed.headers) {
    const auto [header, first] = request.headers.emplace(Lower(name), value);
    if (!first) header->second.append(", ").append(value);
  }
  return request;
}

// Keeps the library from work that nothing here needs: matching paths by regular expression,
// ranges, forms and compression.
void Simplify(httplib::Request& request) {
  request.path = "/";
  request.ranges.clear();
  std::erase_if(request.headers, [](const auto& header) {
    constexpr std::array kUnwanted{"Accept-Encoding", "Content-Encoding", "Content-Type",
                                   "LOCAL_ADDR",      "LOCAL_PORT",       "REMOTE_ADDR",
                                   "REMOTE_PORT"};
    return std::ranges::any_of(
        kUnwanted, [&](const char* name) { return strcasecmp(name, header.first.c_str()) == 0; });
  });
  // Without a length, the library would read a POST until the client hangs up.
  if (!request.has_header("Content-Length")) request.set_header("Content-Length", "0");
}

bool HasBody(const httplib::Request& request) {
  return request.has_header("Transfer-Encoding") ||
         request.get_header_value_count("Content-Length") > 1 ||
         request.get_header_value("Content-Length") != "0";
}

HttpError Unreadable(int status) {
  return {status, "the request is malformed, too large or too slow",
          fmt::format("send HTTP/1.1 with a percent-encoded URL of up to 8 KB, {} KB of headers "
                      "and {} KB of body, within {} s",
                      kMaxHeadBytes >> 10, kMaxBodyBytes >> 10, kRequestPatience.count())};
}

}  // namespace

Protocol::Protocol() {
  set_tcp_nodelay(true);
  set_keep_alive_timeout(kIdlePatience.count());
  set_keep_alive_max_count(INT32_MAX);
  // The library's default, SO_REUSEPORT, would let two processes share the port unawares.
  set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  set_default_headers({{"Cache-Control", "no-store"},
                       {"Cross-Origin-Resource-Policy", "same-origin"},
                       {"X-Content-Type-Options", "nosniff"}});

  const Handler answer = [this](const httplib::Request& request, httplib::Response& response) {
    Send(router_->Answer(Translate(request)), response);
  };
  // Only a request with a body goes on to the library's own routing, which reads it.
  set_pre_routing_handler(
      [this, answer](const httplib::Request& request, httplib::Response& response) {
        try {
          if (HasBody(request)) {
            Vet(request);
            return HandlerResponse::Unhandled;
          }
          answer(request, response);
        } catch (const Error& error) {
          Send(ErrorReply(error), response);
        }
        return HandlerResponse::Handled;
      });
  Get("/", answer).Post("/", answer).Put("/", answer).Patch("/", answer);
  Delete("/", answer).Options("/", answer);
  set_error_handler(
      HandlerWithResponse([this](const httplib::Request& /*request*/, httplib::Response& response) {
        if (!response.body.empty()) return HandlerResponse::Unhandled;
        Send(ErrorReply(Unreadable(response.status)), response);
        response.set_header("Content-Length", std::to_string(response.body.size()));
        return HandlerResponse::Unhandled;
      }));
}

Protocol::~Protocol() {
  if (svr_sock_ != INVALID_SOCKET) close(svr_sock_);
}

void Protocol::Bind(const Endpoint& address) {
  // The library listens with a backlog of five.
  if (!bind_to_port(address.host, address.port) || ::listen(svr_sock_, SOMAXCONN) != 0 ||
      fcntl(svr_sock_, F_SETFL, O_NONBLOCK) != 0) {
    throw Error(ErrorKind::kConfig, fmt::format("cannot listen for HTTP on {}", address.Address()),
                "stop what listens there, or set `http` to another address or to `off`");
  }
}

void Protocol::Converse(Peer& peer) {
  for (bool go_on = true; go_on && peer.AwaitRequest(kIdlePatience);) {
    peer.Allow(kMaxHeadBytes, kRequestPatience);
    bool at_next_request = false;
    bool closed = false;
    const bool answered = process_request(peer, false, closed, [&](httplib::Request& request) {
      peer.MarkBusy();
      peer.Allow(kMaxBodyBytes, kRequestPatience);
      Simplify(request);
      // A body that was refused unread must never be taken for the next request, which would come
      // without the headers that it was refused for.
      at_next_request = !HasBody(request);
      if (at_next_request) return;
      request.headers.erase("Connection");
      request.set_header("Connection", "close");
    });
    go_on = answered && at_next_request && !closed && peer.Flush();
  }
  peer.Finish();
}

// Before the body is read.
void Protocol::Vet(const httplib::Request& request) {
  router_->Admit(Translate(request));
  const auto length = ParseNumber<uint64_t>(request.get_header_value("Content-Length"));
  if (!length || *length > kMaxBodyBytes) throw Unreadable(length ? 413 : 400);
}

void Protocol::Send(Reply reply, httplib::Response& response) {
  if (reply.follow && followers_.fetch_add(1) >= kMaxFollowers) {
    --followers_;
    reply = ErrorReply(HttpError(429, fmt::format("{} clients are following", kMaxFollowers),
                                 "close one, or follow another Freshet process"));
  }
  response.status = reply.status;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  if (reply.follow) {
    response.set_chunked_content_provider(
        reply.content_type,
        [follow = std::move(reply.follow)](size_t /*offset*/, httplib::DataSink& sink) {
          return Follow(follow, sink);
        },
        [this](bool /*success*/) { --followers_; });
  } else if (!reply.body.empty()) {
    response.set_header("Content-Type", reply.content_type);
    response.body = std::move(reply.body);
  }
}

}  // namespace freshet::http
