#include "redis/tls.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <mutex>
#include <system_error>
#include <utility>

#include "core/error.h"

namespace freshet::redis {
namespace {

using TlsContext = std::shared_ptr<SSL_CTX>;

// Bounds what a session keeps in its own buffer.
constexpr size_t kMostSealedBytes = size_t{64} << 10;

std::string TakeTlsError() {
  const auto code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* const reason = ERR_reason_error_string(code);
  return reason == nullptr ? "the connection was closed" : reason;
}

bool IsIpAddress(const std::string& name) {
  in6_addr bytes{};
  return inet_pton(AF_INET, name.c_str(), &bytes) == 1 ||
         inet_pton(AF_INET6, name.c_str(), &bytes) == 1;
}

// OpenSSL's own check cannot take either an address or a name.
int VerifyName(int sound, X509_STORE_CTX* store) {
  if (sound == 0 || X509_STORE_CTX_get_error_depth(store) > 0) return sound;
  const auto* ssl =
      static_cast<SSL*>(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
  X509* const certificate = X509_STORE_CTX_get_current_cert(store);
  for (const std::string& name : *static_cast<std::vector<std::string>*>(SSL_get_app_data(ssl))) {
    const int matched = IsIpAddress(name)
                            ? X509_check_ip_asc(certificate, name.c_str(), 0)
                            : X509_check_host(certificate, name.data(), name.size(),
                                              X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, nullptr);
    if (matched == 1) return 1;
  }
  X509_STORE_CTX_set_error(store, X509_V_ERR_HOSTNAME_MISMATCH);
  return 0;
}

TlsContext MakeContext(const Tls& tls, bool server) {
  TlsContext context(SSL_CTX_new(server ? TLS_server_method() : TLS_client_method()), SSL_CTX_free);
  SSL_CTX* const raw = context.get();
  const auto need = [](int result, std::string_view option, const std::string& file) {
    if (result == 1) return;
    throw Error(ErrorKind::kConfig,
                fmt::format("cannot use `{}` {}: {}", option, file, TakeTlsError()),
                "name a readable PEM file; a key must fit its certificate, and have no passphrase");
  };
  SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION);
  SSL_CTX_set_options(raw, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(raw, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(raw, 0);
  SSL_CTX_set_default_passwd_cb(raw, [](char*, int, int, void*) { return 0; });
  if (server || !tls.cert_file.empty()) {
    need(SSL_CTX_use_certificate_chain_file(raw, tls.cert_file.c_str()), "cert_file",
         tls.cert_file);
    need(SSL_CTX_use_PrivateKey_file(raw, tls.key_file.c_str(), SSL_FILETYPE_PEM), "key_file",
         tls.key_file);
    need(SSL_CTX_check_private_key(raw), "key_file", tls.key_file);
  }
  if (!tls.ca_file.empty()) {
    need(SSL_CTX_load_verify_file(raw, tls.ca_file.c_str()), "ca_file", tls.ca_file);
  } else if (!server) {
    SSL_CTX_set_default_verify_paths(raw);
  }
  if (!server) {
    SSL_CTX_set_verify(raw, SSL_VERIFY_PEER, VerifyName);
  } else if (!tls.ca_file.empty()) {
    SSL_CTX_set_verify(raw, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  return context;
}

TlsContext CurrentContext(const Tls& tls, bool server) {
  using Files = std::array<std::string, 3>;
  using Times = std::array<std::filesystem::file_time_type, 3>;
  static std::mutex mutex;
  static std::map<std::pair<Files, bool>, std::pair<Times, TlsContext>> loaded;

  const Files files{tls.ca_file, tls.cert_file, tls.key_file};
  Times times;
  std::ranges::transform(files, times.begin(), [](const std::string& file) {
    std::error_code absent;
    return std::filesystem::last_write_time(file, absent);
  });
  const std::scoped_lock lock(mutex);
  auto& [loaded_times, context] = loaded[{files, server}];
  if (context && loaded_times == times) return context;
  try {
    context = MakeContext(tls, server);
    loaded_times = times;
  } catch (const Error&) {
    // A renewal may have replaced the certificate and not yet its key.
    if (!context) throw;
  }
  return context;
}

}  // namespace

TlsSession::TlsSession(const Tls& tls, std::vector<std::string> names) : names_(std::move(names)) {
  Begin(tls, false);
  SSL_set_app_data(ssl_.get(), &names_);
  const auto name = std::ranges::find_if_not(names_, IsIpAddress);
  if (name != names_.end()) {
    SSL_ctrl(ssl_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, name->data());
  }
  SSL_set_connect_state(ssl_.get());
  Judge(SSL_do_handshake(ssl_.get()));
}

TlsSession::TlsSession(const Tls& tls) {
  Begin(tls, true);
  SSL_set_accept_state(ssl_.get());
}

TlsSession::~TlsSession() = default;

void TlsSession::Begin(const Tls& tls, bool server) {
  ssl_ = {SSL_new(CurrentContext(tls, server).get()), SSL_free};
  SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_read_ahead(ssl_.get(), 1);
  ERR_clear_error();
}

bool TlsSession::established() const { return SSL_is_init_finished(ssl_.get()) == 1; }

void TlsSession::Feed(std::string_view wire) {
  BIO_write(SSL_get_rbio(ssl_.get()), wire.data(), static_cast<int>(wire.size()));
}

size_t TlsSession::Read(std::span<char> room) {
  SSL* const ssl = ssl_.get();
  if (!failure_.empty() || (SSL_has_pending(ssl) == 0 && BIO_eof(SSL_get_rbio(ssl)) != 0)) return 0;
  // SSL_get_error() goes by the thread's queue, in which another library may have left something.
  if (ERR_peek_error() != 0) ERR_clear_error();
  size_t size = 0;
  Judge(SSL_read_ex(ssl, room.data(), room.size(), &size));
  return size;
}

size_t TlsSession::Write(std::string_view plain, std::string& wire) {
  size_t taken = 0;
  if (!plain.empty() && failure_.empty() && established()) {
    Judge(SSL_write_ex(ssl_.get(), plain.data(), std::min(plain.size(), kMostSealedBytes), &taken));
  }
  BIO* const sealed = SSL_get_wbio(ssl_.get());
  const size_t size = BIO_ctrl_pending(sealed);
  if (size > 0) {
    wire.resize(wire.size() + size);
    BIO_read(sealed, &wire[wire.size() - size], static_cast<int>(size));
  }
  return taken;
}

void TlsSession::Judge(int result) {
  if (result > 0 || SSL_get_error(ssl_.get(), result) == SSL_ERROR_WANT_READ) return;
  const auto verdict = SSL_get_verify_result(ssl_.get());
  failure_ = TakeTlsError();
  if (verdict != X509_V_OK) {
    failure_ =
        fmt::format("its certificate is refused: {}", X509_verify_cert_error_string(verdict));
  }
}

std::vector<std::string> AcceptedNames(const Endpoint& endpoint, const Host& host) {
  std::vector<std::string> names{host.name};
  for (Host& configured : endpoint.Hosts()) names.push_back(std::move(configured.name));
  return names;
}

}  // namespace freshet::redis
