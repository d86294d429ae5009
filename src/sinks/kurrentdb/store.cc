#include "sinks/kurrentdb/store.h"

#include <fmt/core.h>

#include "core/error.h"
#include "core/text.h"
#include "sinks/kurrentdb/channel.h"
#include "sinks/kurrentdb/wire.h"

namespace freshet::kurrentdb {
namespace {

constexpr int kMostRedirects = 4;
constexpr const char* kRightsCure =
    "let the user read and write the tables' streams, and do anything with those that start with "
    "freshet:";

class RemoteStore final : public Store {
 public:
  RemoteStore(const Endpoint& endpoint, Host host)
      : endpoint_(endpoint), host_(std::move(host)), channel_(OpenChannel(endpoint, host_)) {}

  std::vector<std::vector<StoredEvent>> Read(std::span<const ReadRequest> requests) override {
    std::vector<std::vector<StoredEvent>> events;
    OnLeader([&] {
      events.assign(requests.size(), {});
      return channel_->Call(
          wire::kRead, requests.size(),
          [&](size_t i, std::string& out) { wire::EncodeRead(requests[i], out); },
          [&](size_t i, std::string_view reply) {
            auto event = wire::DecodeRead(reply, requests[i].with_data);
            if (event) events[i].push_back(std::move(*event));
          });
    });
    return events;
  }

  std::vector<AppendResult> Append(std::span<const AppendRequest> requests) override {
    std::vector<AppendResult> results(requests.size());
    // Sending again does no harm: an append that the last leader stored is recognised by its ids.
    OnLeader([&] {
      const uint64_t round = ++round_;
      return channel_->Exchange(
          wire::kBatchAppend, requests.size(),
          [&](size_t i, std::string& out) { wire::EncodeAppend(requests[i], {round, i}, out); },
          [&](std::string_view bytes) {
            const wire::AppendReply reply = wire::DecodeAppend(bytes);
            if (!reply.failure.empty()) throw Explain({.message = reply.failure});
            if (reply.correlation[0] != round || reply.correlation[1] >= results.size()) {
              throw Explain({.message = "it answered an append that was not made"});
            }
            results[reply.correlation[1]] = reply.result;
          });
    });
    return results;
  }

  void Delete(std::string_view stream) override {
    OnLeader([&] {
      return channel_->Call(
          wire::kDelete, 1, [&](size_t, std::string& out) { wire::EncodeDelete(stream, out); },
          [](size_t, std::string_view) {});
    });
  }

 private:
  template <typename Attempt>
  void OnLeader(Attempt attempt) {
    for (int redirects = 0;; ++redirects) {
      const std::optional<CallFailure> failure = attempt();
      if (!failure) return;
      if (!failure->leader || redirects == kMostRedirects) throw Explain(*failure);
      host_ = *failure->leader;
      channel_ = OpenChannel(endpoint_, host_);
    }
  }

  Error Explain(const CallFailure& failure) const {
    using enum CallFailure::Kind;
    const std::string server = "KurrentDB at " + Printable(host_.Address());
    const std::string message = Lower(failure.message);
    if (failure.kind == kLogin) {
      return {ErrorKind::kConfig, server + " refuses the login",
              "give `kurrentdb` the right user and password, or a user's certificate"};
    }
    if (failure.kind == kDenied) {
      return {ErrorKind::kConfig, server + " denies this user access to a stream", kRightsCure};
    }
    if (failure.kind != kUnreachable) {
      return {ErrorKind::kUnavailable,
              fmt::format("{} failed a request: {}", server, failure.message),
              "see its log, and check that the cluster has a leader; it must be 21.10 or newer"};
    }
    // That is all that gRPC says when it cannot load them.
    if (endpoint_.tls.enabled && message.starts_with("empty address list")) {
      return {ErrorKind::kConfig, "the TLS files of `kurrentdb` cannot be used",
              "each must be in PEM format, and the key the certificate's own, with no passphrase"};
    }
    if (message.find("ssl") != message.npos || message.find("certificate") != message.npos) {
      return {ErrorKind::kConfig, fmt::format("TLS with {} failed: {}", server, failure.message),
              "its certificate must be in date, name this host, and be signed by `tlsCaFile` or a "
              "CA of the system; for a server run with --insecure, add ?tls=false to the URL"};
    }
    return {ErrorKind::kUnavailable, fmt::format("cannot reach {}: {}", server, failure.message),
            "check that it is running, and that the URL's address, `tls` and certificates suit it"};
  }

  const Endpoint& endpoint_;
  Host host_;
  std::unique_ptr<Channel> channel_;
  uint64_t round_ = 0;
};

}  // namespace

Error WriteDenied(std::string_view stream) {
  return {ErrorKind::kConfig, fmt::format("KurrentDB denies this user a write to {}", stream),
          kRightsCure};
}

Error Tombstoned(std::string_view stream) {
  return {ErrorKind::kConfig, fmt::format("the stream {} has a tombstone", stream),
          "it can never be written again: give the config another `name`"};
}

std::unique_ptr<Store> Connect(const Endpoint& endpoint, std::string_view stream) {
  const std::vector<Host> hosts = endpoint.Hosts();
  for (size_t i = 0;; ++i) {
    try {
      auto store = std::make_unique<RemoteStore>(endpoint, hosts[i]);
      store->ReadLast(stream);
      return store;
    } catch (const Error&) {
      if (i + 1 == hosts.size()) throw;
    }
  }
}

}  // namespace freshet::kurrentdb
