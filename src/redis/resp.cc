#include "redis/resp.h"

#include <array>
#include <charconv>

#include "core/text.h"

namespace freshet::resp {
namespace {

// Far above what Redis can send, and low enough that sums of lengths cannot overflow.
constexpr int64_t kMaxLength = int64_t{1} << 40;

// Reads the number and the CRLF after a token's type byte. Lengths are most of what is parsed.
Parsed ParseLength(std::string_view bytes, Token& token) {
  const bool negative = bytes.size() > 1 && bytes[1] == '-';
  const size_t first = negative ? 2 : 1;
  size_t at = first;
  int64_t length = 0;
  for (; at < bytes.size() && bytes[at] >= '0' && bytes[at] <= '9'; ++at) {
    length = (length * 10) + (bytes[at] - '0');
    if (length > kMaxLength || at > 20) return Parsed::kMalformed;
  }
  if (at + 2 > bytes.size()) return Parsed::kNeedMore;
  if (at == first || bytes[at] != '\r' || bytes[at + 1] != '\n' || (negative && length != 1)) {
    return Parsed::kMalformed;
  }
  token.number = negative ? -1 : length;
  token.wire_bytes = at + 2;
  return Parsed::kDone;
}

Parsed ParseString(std::string_view bytes, Token& token) {
  const Parsed head = ParseLength(bytes, token);
  if (head != Parsed::kDone || token.number < 0) return head;
  const auto size = static_cast<size_t>(token.number);
  const size_t end = token.wire_bytes + size;
  if (end + 2 > bytes.size()) return Parsed::kNeedMore;
  if (bytes[end] != '\r' || bytes[end + 1] != '\n') return Parsed::kMalformed;
  token.text = {bytes.data() + token.wire_bytes, size};
  token.wire_bytes = end + 2;
  return Parsed::kDone;
}

Parsed ParseLine(std::string_view bytes, Token& token) {
  const size_t end = bytes.find('\r');
  if (end == bytes.npos || end + 1 == bytes.size()) return Parsed::kNeedMore;
  if (bytes[end + 1] != '\n') return Parsed::kMalformed;
  token.text = bytes.substr(1, end - 1);
  token.wire_bytes = end + 2;
  if (token.type != ':') return Parsed::kDone;
  const auto number = ParseNumber<int64_t>(token.text);
  token.number = number.value_or(0);
  return number ? Parsed::kDone : Parsed::kMalformed;
}

}  // namespace

uint64_t Token::children() const {
  const uint64_t count = number < 0 ? 0 : static_cast<uint64_t>(number);
  switch (type) {
    case '*':
    case '~':
    case '>':
      return count;
    case '%':
      return 2 * count;
    case '|':
      return (2 * count) + 1;
    default:
      return 0;
  }
}

Parsed ParseToken(std::string_view bytes, Token& token) {
  if (bytes.empty()) return Parsed::kNeedMore;
  token = {.type = bytes[0]};
  switch (token.type) {
    case '$':
    case '=':
    case '!':
      return ParseString(bytes, token);
    case '*':
    case '~':
    case '>':
    case '%':
    case '|':
      return ParseLength(bytes, token);
    case '+':
    case '-':
    case ':':
    case '_':
    case '#':
    case ',':
    case '(':
      return ParseLine(bytes, token);
    default:
      return Parsed::kMalformed;
  }
}

Parsed FrameScanner::Scan(std::string_view bytes, size_t& size) {
  Token token;
  while (missing_ > 0) {
    const Parsed parsed = ParseToken(bytes.substr(scanned_), token);
    if (parsed != Parsed::kDone) return parsed;
    scanned_ += token.wire_bytes;
    missing_ += token.children() - 1;
    if (missing_ > 4 * static_cast<uint64_t>(kMaxLength)) return Parsed::kMalformed;
  }
  size = scanned_;
  *this = {};
  return Parsed::kDone;
}

Token Cursor::Next() {
  Token token;
  if (ParseToken(rest_, token) != Parsed::kDone) {
    rest_ = {};
    return {};
  }
  rest_.remove_prefix(token.wire_bytes);
  return token;
}

std::string_view Cursor::NextElement() {
  size_t size = rest_.size();
  FrameScanner().Scan(rest_, size);
  const std::string_view element = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return element;
}

std::string_view FieldIn(Cursor pairs, std::string_view field) {
  for (pairs.Next(); !pairs.done(); pairs.NextElement()) {
    if (pairs.Next().text == field) return pairs.Next().text;
  }
  return {};
}

void AppendHead(std::string& out, char type, int64_t number) {
  std::array<char, 24> head;  // NOLINT(*-member-init): only what is written is read
  head[0] = type;
  char* end = std::to_chars(&head[1], &head[22], number).ptr;
  *end++ = '\r';
  *end++ = '\n';
  out.append(head.data(), static_cast<size_t>(end - head.data()));
}

void AppendBulk(std::string& out, std::string_view text) {
  AppendHead(out, '$', static_cast<int64_t>(text.size()));
  out.append(text);
  out.push_back('\r');
  out.push_back('\n');
}

void AppendCommand(std::string& out, std::initializer_list<std::string_view> words) {
  AppendHead(out, '*', static_cast<int64_t>(words.size()));
  for (const std::string_view word : words) AppendBulk(out, word);
}

}  // namespace freshet::resp
