#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/arena.h"

// RFC 4648's base64, with padding and without line breaks.
namespace freshet {

void AppendBase64(std::string_view bytes, std::string& out);
// The bytes, in `arena`. Nothing if `text` is anything else.
std::optional<std::string_view> DecodeBase64(std::string_view text, Arena& arena);

}  // namespace freshet
