#pragma once

#include <string>
#include <string_view>

namespace freshet {

// Replaces each ${NAME} with that environment variable, and $${ with ${. A value that lands in
// the user or password of a URL is percent-encoded, so any password works as it is. Throws kConfig.
std::string ExpandEnvironment(std::string_view text);

}  // namespace freshet
