#include "sources/mysql/tokenizer.h"

#include <algorithm>
#include <utility>

namespace freshet::mysql {
namespace {

bool IsBlank(char c) { return static_cast<uint8_t>(c) <= ' '; }
bool IsDigit(char c) { return c >= '0' && c <= '9'; }
char ToLower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }

bool IsWordByte(char c) {
  return (ToLower(c) >= 'a' && ToLower(c) <= 'z') || IsDigit(c) || c == '_' || c == '$' ||
         static_cast<uint8_t>(c) >= 0x80;
}

size_t CountLeading(std::string_view text, bool (*test)(char)) {
  return std::ranges::find_if_not(text, test) - text.begin();
}

char Unescape(char c) {
  constexpr std::string_view kLetters = "0bnrtZ";
  constexpr std::string_view kBytes("\0\b\n\r\t\x1a", 6);
  const size_t at = kLetters.find(c);
  return at == std::string_view::npos ? c : kBytes[at];
}

}  // namespace

bool Token::Is(std::string_view word) const {
  return (kind == Kind::kWord || kind == Kind::kSymbol) &&
         std::ranges::equal(text, word, {}, ToLower);
}

bool Token::IsAny(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words, [&](std::string_view word) { return Is(word); });
}

Tokenizer::Tokenizer(std::string_view sql, const Dialect& dialect)
    : rest_(sql), dialect_(dialect), next_(Scan()) {}

Token Tokenizer::Take() {
  if (next_.Is("(")) ++depth_;
  if (next_.Is(")")) --depth_;
  return std::exchange(next_, Scan());
}

bool Tokenizer::AcceptAny(std::initializer_list<std::string_view> words) {
  if (!next_.IsAny(words)) return false;
  Take();
  return true;
}

bool Tokenizer::SkipPast(std::string_view word) {
  while (!done()) {
    if (Take().Is(word) && depth_ == 0) return true;
  }
  return false;
}

void Tokenizer::SkipBlanks() {
  rest_.remove_prefix(CountLeading(rest_, IsBlank));
  while (SkipComment()) rest_.remove_prefix(CountLeading(rest_, IsBlank));
}

bool Tokenizer::SkipComment() {
  const auto skip_past = [&](std::string_view end, size_t from) {
    const size_t at = rest_.find(end, from);
    rest_.remove_prefix(at == std::string_view::npos ? rest_.size() : at + end.size());
  };
  if (rest_.starts_with('#') ||
      (rest_.starts_with("--") && (rest_.size() == 2 || IsBlank(rest_[2])))) {
    skip_past("\n", 0);
  } else if (rest_.starts_with("/*!") || (dialect_.mariadb_comments && rest_.starts_with("/*M!"))) {
    skip_past("!", 0);
    const size_t digits = CountLeading(rest_, IsDigit);
    if (digits >= 5) rest_.remove_prefix(std::min<size_t>(digits, 6));
    in_versioned_comment_ = true;
  } else if (rest_.starts_with("/*")) {
    skip_past("*/", 2);
  } else if (in_versioned_comment_ && rest_.starts_with("*/")) {
    rest_.remove_prefix(2);
    in_versioned_comment_ = false;
  } else {
    return false;
  }
  return true;
}

Token Tokenizer::Scan() {
  using Kind = Token::Kind;
  SkipBlanks();
  if (rest_.empty()) return {};
  const char first = rest_[0];
  if (first == '`') return ScanQuoted(Kind::kQuotedName, first);
  if (first == '\'') return ScanQuoted(Kind::kString, first);
  if (first == '"')
    return ScanQuoted(dialect_.ansi_quotes ? Kind::kQuotedName : Kind::kString, '"');
  if (first == '[' && dialect_.bracket_quotes) return ScanQuoted(Kind::kQuotedName, ']');
  const size_t size = CountLeading(rest_, IsWordByte);
  Token token{size > 0 ? Kind::kWord : Kind::kSymbol,
              std::string(rest_.substr(0, std::max<size_t>(size, 1)))};
  rest_.remove_prefix(token.text.size());
  return token;
}

Token Tokenizer::ScanQuoted(Token::Kind kind, char closer) {
  const bool escapes = kind == Token::Kind::kString && dialect_.backslash_escapes;
  Token token{kind, {}};
  size_t at = 1;
  while (at < rest_.size()) {
    const char c = rest_[at++];
    const bool more = at < rest_.size();
    if (c == closer && (!more || rest_[at] != closer)) break;
    if (c == closer) ++at;
    token.text += c == '\\' && escapes && more ? Unescape(rest_[at++]) : c;
  }
  rest_.remove_prefix(at);
  return token;
}

}  // namespace freshet::mysql
