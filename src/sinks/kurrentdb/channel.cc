#include "sinks/kurrentdb/channel.h"

#include "core/error.h"

#ifdef FRESHET_NO_GRPC

namespace freshet::kurrentdb {

std::unique_ptr<Channel> OpenChannel(const Endpoint& /*endpoint*/, const Host& /*host*/) {
  throw Error(ErrorKind::kConfig, "this Freshet was built without gRPC, which KurrentDB needs",
              "build it with -DFRESHET_KURRENTDB=ON, or remove `kurrentdb` from the config");
}

}  // namespace freshet::kurrentdb

#else

#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <array>
#include <chrono>
#include <mutex>

#include "core/text.h"

namespace freshet::kurrentdb {
namespace {

constexpr std::chrono::seconds kLongestSilence{10};
constexpr int kConnectTimeoutMs = 3000;
constexpr size_t kMostCalls = 64;  // The server allows 100 on a connection.
// The server gives up on an append that has waited in its queue for two seconds.
constexpr size_t kMostUnanswered = 512;
constexpr int kMostReplyBytes = 32 << 20;  // An event has at most 16 MB.

// gRPC would start and stop its threads with each connection, and write to standard error what its
// statuses say anyway.
void StartGrpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    gpr_set_log_function([](gpr_log_func_args*) {});
    grpc_init();
  });
}

// For an empty file gRPC would quietly trust the system's CAs, or show no certificate.
std::string ReadPem(const std::string& file) {
  if (file.empty()) return {};
  std::string pem = ReadFile(file);
  if (pem.find("-----BEGIN ") != pem.npos) return pem;
  throw Error(ErrorKind::kConfig, fmt::format("{} holds no certificate or key", file),
              "name a file in PEM format");
}

std::shared_ptr<grpc::Channel> Dial(const Tls& tls, const Host& host) {
  StartGrpc();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // A shared one remembers its backoff.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  arguments.SetMaxReceiveMessageSize(kMostReplyBytes);
  const auto credentials = tls.enabled
                               ? grpc::SslCredentials({.pem_root_certs = ReadPem(tls.ca_file),
                                                       .pem_private_key = ReadPem(tls.key_file),
                                                       .pem_cert_chain = ReadPem(tls.cert_file)})
                               : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel("dns:///" + host.Address(), credentials, arguments);
}

// One call, which must outlive the operations that it has in the queue.
struct Rpc {
  enum class Step : uint8_t { kWriting, kReading, kFinishing };

  std::string Trailer(const char* name) const {
    const auto& trailers = context.GetServerTrailingMetadata();
    const auto found = trailers.find(name);
    return found == trailers.end() ? "" : std::string(found->second.data(), found->second.size());
  }

  CallFailure Failure() const {
    using enum CallFailure::Kind;
    const auto port = ParseNumber<uint16_t>(Trailer("leader-endpoint-port"));
    if (const std::string host = Trailer("leader-endpoint-host"); port && !host.empty()) {
      return {kNotLeader, "it is not the leader", Host{host, *port}};
    }
    switch (status.error_code()) {
      case grpc::UNAVAILABLE:
        return {kUnreachable, Printable(status.error_message())};
      case grpc::UNAUTHENTICATED:
        return {kLogin};
      case grpc::PERMISSION_DENIED:
        return {kDenied};
      default:
        return {kOther, fmt::format("gRPC status {}", static_cast<int>(status.error_code()))};
    }
  }

  // Valid until the next call.
  std::string_view Reply() {
    if (!reply.DumpToSingleSlice(&flat_reply).ok()) return {};
    return {reinterpret_cast<const char*>(flat_reply.begin()), flat_reply.size()};
  }

  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream;
  grpc::ByteBuffer reply;
  grpc::Slice flat_reply;
  grpc::Status status;
  size_t index = 0;
  Step step = Step::kWriting;
};

class GrpcChannel final : public Channel {
 public:
  GrpcChannel(const Endpoint& endpoint, const Host& host) : stub_(Dial(endpoint.tls, host)) {
    if (endpoint.user.empty()) return;
    authorization_ = "Basic " + absl::Base64Escape(endpoint.user + ":" + endpoint.ReadPassword());
  }

  ~GrpcChannel() override {
    if (lasting_) lasting_->context.TryCancel();
    for (const auto& call : calls_) {
      if (call) call->context.TryCancel();
    }
    queue_.Shutdown();
    for (Completion done; queue_.Next(&done.tag, &done.ok);) {
    }
  }

  std::optional<CallFailure> Call(
      const char* method, size_t count, const Encode& encode,
      const std::function<void(size_t, std::string_view)>& decode) override {
    size_t started = 0;
    const auto start = [&](std::unique_ptr<Rpc>& slot) {
      slot = Start(method);
      slot->index = started++;
      slot->stream->WriteLast(Encoded(encode, slot->index), {}, &slot);
    };
    while (started < std::min(count, kMostCalls)) start(calls_.at(started));
    for (size_t finished = 0; finished < count;) {
      const std::optional<Completion> done = Await();
      if (!done) return Silence();
      auto& slot = *static_cast<std::unique_ptr<Rpc>*>(done->tag);
      Rpc& call = *slot;
      if (call.step == Rpc::Step::kFinishing) {
        if (!call.status.ok() && call.Trailer("exception") != "stream-deleted") {
          return call.Failure();
        }
        ++finished;
        slot.reset();
        if (started < count) start(slot);
      } else if (call.step == Rpc::Step::kWriting || done->ok) {
        if (call.step == Rpc::Step::kReading) decode(call.index, call.Reply());
        call.step = Rpc::Step::kReading;
        call.stream->Read(&call.reply, &slot);
      } else {
        call.step = Rpc::Step::kFinishing;
        call.stream->Finish(&call.status, &slot);
      }
    }
    return std::nullopt;
  }

  std::optional<CallFailure> Exchange(
      const char* method, size_t count, const Encode& encode,
      const std::function<void(std::string_view)>& decode) override {
    if (!lasting_) lasting_ = Start(method);
    Rpc& call = *lasting_;
    size_t sent = 0;
    size_t answered = 0;
    size_t burst_end = 0;
    for (bool broken = false; writing_ || reading_ || (answered < count && !broken);) {
      if (sent == burst_end && sent - answered <= kMostUnanswered / 2) {
        burst_end = std::min(count, answered + kMostUnanswered);
      }
      if (!broken && !writing_ && sent < burst_end) {
        grpc::WriteOptions options;
        if (sent + 1 < burst_end) options.set_buffer_hint();
        call.stream->Write(Encoded(encode, sent++), options, &writing_);
        writing_ = true;
      }
      if (!broken && !reading_ && answered < count) {
        call.stream->Read(&call.reply, &reading_);
        reading_ = true;
      }
      const std::optional<Completion> done = Await();
      if (!done) return Silence();
      *static_cast<bool*>(done->tag) = false;
      broken |= !done->ok;
      if (done->tag == &reading_ && done->ok) {
        decode(call.Reply());
        ++answered;
      }
    }
    if (answered == count) return std::nullopt;
    call.stream->Finish(&call.status, &reading_);
    return Await() ? call.Failure() : Silence();
  }

 private:
  struct Completion {
    void* tag = nullptr;
    bool ok = false;
  };

  static CallFailure Silence() {
    return {CallFailure::Kind::kUnreachable,
            fmt::format("it has been silent for {} s", kLongestSilence.count())};
  }

  std::unique_ptr<Rpc> Start(const char* method) {
    auto call = std::make_unique<Rpc>();
    // A follower would answer reads from what may be old.
    call->context.AddMetadata("requires-leader", "true");
    call->context.AddMetadata("connection-name", "freshet");
    if (!authorization_.empty()) call->context.AddMetadata("authorization", authorization_);
    // The headers then go with the first request, and starting is no operation of its own.
    call->context.set_initial_metadata_corked(true);
    call->stream = stub_.PrepareCall(&call->context, method, &queue_);
    call->stream->StartCall(nullptr);
    return call;
  }

  grpc::ByteBuffer Encoded(const Encode& encode, size_t index) {
    request_.clear();
    encode(index, request_);
    const grpc::Slice slice(request_.data(), request_.size());
    return {&slice, 1};
  }

  std::optional<Completion> Await() {
    Completion done;
    const auto next =
        queue_.AsyncNext(&done.tag, &done.ok, std::chrono::system_clock::now() + kLongestSilence);
    return next == grpc::CompletionQueue::GOT_EVENT ? std::optional(done) : std::nullopt;
  }

  grpc::GenericStub stub_;
  grpc::CompletionQueue queue_;
  std::string authorization_;
  std::string request_;
  std::array<std::unique_ptr<Rpc>, kMostCalls> calls_;  // The address of each is its tag.
  std::unique_ptr<Rpc> lasting_;
  // Whether `lasting_` has that operation in the queue, with the flag's address for a tag.
  bool writing_ = false;
  bool reading_ = false;
};

}  // namespace

std::unique_ptr<Channel> OpenChannel(const Endpoint& endpoint, const Host& host) {
  return std::make_unique<GrpcChannel>(endpoint, host);
}

}  // namespace freshet::kurrentdb

#endif
