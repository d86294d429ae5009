#include "views/base64.h"

#include <openssl/evp.h>

#include <algorithm>

namespace freshet {
namespace {

const unsigned char* Bytes(const char* text) {
  return reinterpret_cast<const unsigned char*>(text);
}
unsigned char* Bytes(char* text) { return reinterpret_cast<unsigned char*>(text); }

}  // namespace

void AppendBase64(std::string_view bytes, std::string& out) {
  const size_t start = out.size();
  out.resize(start + ((bytes.size() + 2) / 3 * 4) + 1);  // OpenSSL adds a zero byte.
  EVP_EncodeBlock(Bytes(&out[start]), Bytes(bytes.data()), static_cast<int>(bytes.size()));
  out.pop_back();
}

std::optional<std::string_view> DecodeBase64(std::string_view text, Arena& arena) {
  // OpenSSL skips space at either end, and takes = anywhere for a digit.
  const std::string_view padding = text.substr(std::min(text.find('='), text.size()));
  if (text.size() % 4 != 0 || !std::string_view("==").starts_with(padding)) return std::nullopt;
  const int size = EVP_DecodeBlock(Bytes(arena.Reserve(text.size())), Bytes(text.data()),
                                   static_cast<int>(text.size()));
  if (static_cast<size_t>(size) != text.size() / 4 * 3) return std::nullopt;
  return arena.Take(static_cast<size_t>(size) - padding.size());
}

}  // namespace freshet
