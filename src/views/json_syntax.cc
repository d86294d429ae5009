#include "views/json_syntax.h"

#include <algorithm>
#include <string>

namespace freshet::json {
namespace {

class SyntaxChecker {
 public:
  explicit SyntaxChecker(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }

  bool Number() {
    Take('-');
    if (!Take('0') && !Digits()) return false;
    if (Take('.') && !Digits()) return false;
    if (!Take('e') && !Take('E')) return true;
    if (!Take('+')) Take('-');
    return Digits();
  }

  bool Document() {
    std::string closers;
    for (;;) {
      if (closers.ends_with('}') && !(Token('"') && StringTail() && Token(':'))) return false;
      if (const bool object = Token('{'); object || Take('[')) {
        const char closer = object ? '}' : ']';
        if (!Token(closer)) {
          closers.push_back(closer);
          continue;
        }
      } else if (!Scalar()) {
        return false;
      }
      while (!closers.empty() && Token(closers.back())) closers.pop_back();
      const bool more = Token(',');
      if (closers.empty()) return !more && done();
      if (!more) return false;
    }
  }

 private:
  bool Take(char letter) {
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool Word(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  bool Token(char letter) {
    while (Take(' ') || Take('\n') || Take('\t') || Take('\r')) {
    }
    return Take(letter);
  }

  bool Digits() {
    const size_t size = rest_.size();
    while (!done() && rest_[0] >= '0' && rest_[0] <= '9') rest_.remove_prefix(1);
    return rest_.size() < size;
  }

  bool Scalar() {
    if (Take('"')) return StringTail();
    return Word("true") || Word("false") || Word("null") || Number();
  }

  bool StringTail() {
    while (!Take('"')) {
      if (Word("\\u")) {
        const std::string_view hex = rest_.substr(0, 4);
        if (hex.find_first_not_of("0123456789abcdefABCDEF") != hex.npos) return false;
      } else if (Take('\\') && rest_.substr(0, 1).find_first_of("\"\\/bfnrt") != 0) {
        return false;
      }
      if (done() || static_cast<unsigned char>(rest_[0]) < 0x20) return false;
      rest_.remove_prefix(1);
    }
    return true;
  }

  std::string_view rest_;
};

}  // namespace

bool IsNumber(std::string_view text) {
  SyntaxChecker checker(text);
  return checker.Number() && checker.done();
}

bool IsDocument(std::string_view text) { return SyntaxChecker(text).Document(); }

}  // namespace freshet::json
