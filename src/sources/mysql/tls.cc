#include "sources/mysql/tls.h"

#include <mysql.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <string>

#include "core/text.h"

// These need mysql.h first, and this order.
// clang-format off
#include <ma_pvio.h>
#undef MARIADB_TLS
#include <ma_tls.h>
// clang-format on

namespace freshet::mysql {

void RequireTls(MYSQL& handle, const Tls& tls) {
  const auto set_file = [&](mysql_option option, const std::string& file) {
    if (!file.empty()) mysql_options(&handle, option, file.c_str());
  };
  set_file(MYSQL_OPT_SSL_CA, tls.ca_file);
  set_file(MYSQL_OPT_SSL_CERT, tls.cert_file);
  set_file(MYSQL_OPT_SSL_KEY, tls.key_file);
  // Without the second, the library goes on in plain text if the server offers no TLS.
  const my_bool on = 1;
  mysql_options(&handle, MYSQL_OPT_SSL_ENFORCE, &on);
  mysql_options(&handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &on);
}

bool IsTlsMisconfigured(std::string_view message) {
  constexpr std::array<std::string_view, 7> kSigns{"certificate", "required", "alert",  "key",
                                                   "start line",  "mismatch", "version"};
  const std::string text = Lower(message);
  return std::ranges::any_of(kSigns, [&](auto sign) { return text.find(sign) != text.npos; });
}

TlsReader::TlsReader(MYSQL& handle) {
  MARIADB_PVIO* const transport = handle.net.pvio;
  transport->methods->blocking(transport, 0, nullptr);
  session_ = static_cast<MARIADB_TLS*>(transport->ctls)->ssl;
  SSL_set_read_ahead(static_cast<SSL*>(session_), 1);  // One system call for a record, not two.
}

std::optional<size_t> TlsReader::Read(std::span<char> buffer) {
  auto* const session = static_cast<SSL*>(session_);
  size_t total = 0;
  ERR_clear_error();
  for (size_t got = 0; total < buffer.size(); total += got) {
    if (SSL_read_ex(session, &buffer[total], buffer.size() - total, &got) == 1) continue;
    const int reason = SSL_get_error(session, 0);
    if (total > 0 || reason == SSL_ERROR_WANT_READ || reason == SSL_ERROR_WANT_WRITE) break;
    return std::nullopt;
  }
  return total;
}

}  // namespace freshet::mysql
