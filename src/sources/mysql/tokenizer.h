#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace freshet::mysql {

// The settings of the writer's connection that change how its SQL is split into tokens.
struct Dialect {
  bool ansi_quotes = false;
  bool backslash_escapes = true;
  bool bracket_quotes = false;
  bool mariadb_comments = false;
};

struct Token {
  enum class Kind : uint8_t { kEnd, kWord, kQuotedName, kString, kSymbol };

  Kind kind = Kind::kEnd;
  std::string text;  // Without quotes or escapes.

  bool is_name() const { return kind == Kind::kWord || kind == Kind::kQuotedName; }
  // Whether this is the keyword or symbol, which is given in lower case.
  bool Is(std::string_view word) const;
  bool IsAny(std::initializer_list<std::string_view> words) const;
};

// Splits UTF-8 SQL, of any quality, with one token of lookahead. Comments are dropped. Versioned
// comments count as code, because the server turns those that it skipped into plain comments
// before it logs a statement.
class Tokenizer {
 public:
  Tokenizer(std::string_view sql, const Dialect& dialect);

  bool done() const { return next_.kind == Token::Kind::kEnd; }
  const Token& peek() const { return next_; }
  // How many of the parentheses taken so far are open.
  int depth() const { return depth_; }

  Token Take();
  // Takes the next token if it is `word`, or one of `words`.
  bool Accept(std::string_view word) { return AcceptAny({word}); }
  bool AcceptAny(std::initializer_list<std::string_view> words);
  // Takes tokens up to and including `word` outside parentheses. Returns whether it was there.
  bool SkipPast(std::string_view word);

 private:
  void SkipBlanks();
  bool SkipComment();
  Token Scan();
  Token ScanQuoted(Token::Kind kind, char closer);

  std::string_view rest_;
  Dialect dialect_;
  bool in_versioned_comment_ = false;
  int depth_ = 0;
  Token next_;
};

}  // namespace freshet::mysql
