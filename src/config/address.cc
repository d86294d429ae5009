#include "config/config.h"
#include "core/text.h"

namespace freshet {

std::optional<Endpoint> ParseListenAddress(const std::string& text) {
  const std::string word = Lower(text);
  if (word == "off" || word == "false" || word == "no") return std::nullopt;
  const size_t colon = text.rfind(':');
  const bool bare_port = colon == text.npos;
  Endpoint address{.host = bare_port || colon == 0 ? "127.0.0.1" : text.substr(0, colon)};
  address.port = ParseNumber<uint16_t>(bare_port ? text : text.substr(colon + 1)).value_or(0);
  if (address.host.starts_with('[') && address.host.ends_with(']')) {
    address.host = address.host.substr(1, address.host.size() - 2);
  }
  if (address.port == 0 || address.host.find_first_of("/@ ") != text.npos) {
    throw Error(ErrorKind::kConfig, "not an address to listen on",
                "write host:port, such as 127.0.0.1:6380, or `off`");
  }
  return address;
}

}  // namespace freshet
