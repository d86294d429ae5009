#pragma once

#include <string_view>

// The grammar of RFC 8259 and nothing more. Parsers also refuse what they cannot represent (huge
// numbers, lone surrogates, deep nesting), yet databases store those and Freshet passes them on.
namespace freshet::json {

bool IsNumber(std::string_view text);
bool IsDocument(std::string_view text);

}  // namespace freshet::json
