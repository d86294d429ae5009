#include <algorithm>
#include <cassert>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/proxy/request_parser.h"

namespace freshet::gateway {
namespace {

// What would be sent to Redis if `bytes` arrived `step` at a time, then why parsing stopped.
std::vector<std::string> Forwarded(std::string_view bytes, size_t step) {
  std::vector<std::string> forwarded;
  RequestParser parser;
  Command command;
  for (size_t arrived = 0;;) {
    size_t size = 0;
    const resp::Parsed parsed = parser.Parse(bytes.substr(0, arrived), command, size);
    if (parsed == resp::Parsed::kMalformed) forwarded.emplace_back(parser.problem());
    if (parsed == resp::Parsed::kDone) {
      // Only the one canonical spelling of a request may reach Redis.
      std::string canonical;
      resp::AppendHead(canonical, '*', static_cast<int64_t>(command.args.size()));
      for (const std::string_view arg : command.args) resp::AppendBulk(canonical, arg);
      assert(command.wire == canonical && size > 0 && size <= arrived);
      forwarded.push_back(canonical);
      bytes.remove_prefix(size);
      arrived -= size;
    } else if (parsed == resp::Parsed::kMalformed || arrived == bytes.size()) {
      return forwarded;
    } else {
      arrived = std::min(bytes.size(), arrived + step);
    }
  }
}

}  // namespace
}  // namespace freshet::gateway

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  assert(freshet::gateway::Forwarded(bytes, 1) == freshet::gateway::Forwarded(bytes, size));
  return 0;
}
