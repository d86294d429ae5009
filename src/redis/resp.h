#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

// RESP2 and RESP3, without copies and without a socket.
namespace freshet::resp {

// One element: a scalar with its text, or the head of an aggregate whose elements follow it.
struct Token {
  char type = 0;          // The first byte on the wire.
  std::string_view text;  // A string's or an error's bytes; the digits of a number.
  int64_t number = 0;     // An integer; the length of a string or an aggregate, -1 for null.
  size_t wire_bytes = 0;

  bool is_error() const { return type == '-' || type == '!'; }
  bool is_null() const { return type == '_' || (type != ':' && number < 0); }
  // How many elements follow as part of this one. An attribute is followed by what it annotates.
  uint64_t children() const;
};

enum class Parsed : uint8_t { kDone, kNeedMore, kMalformed };

// Reads the token at the front of `bytes`.
Parsed ParseToken(std::string_view bytes, Token& token);

// Finds where a reply ends, in time linear in its size however it is cut into pieces.
class FrameScanner {
 public:
  // `bytes` starts at the reply's first byte, and has only grown since the last kNeedMore.
  // On kDone, `size` is the reply's length and the scanner is ready for the next one.
  Parsed Scan(std::string_view bytes, size_t& size);

 private:
  size_t scanned_ = 0;
  uint64_t missing_ = 1;
};

// Walks the tokens of one whole, well-formed reply.
class Cursor {
 public:
  explicit Cursor(std::string_view reply) : rest_(reply) {}

  // A token of type 0 past the end.
  Token Next();
  // The next element with all that it contains.
  std::string_view NextElement();
  bool done() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

// The value of `field` in a reply of fields and values; empty if it has none.
std::string_view FieldIn(Cursor pairs, std::string_view field);

// `type`, `number` and CRLF: an integer, or the head of a string or an aggregate.
void AppendHead(std::string& out, char type, int64_t number);
void AppendBulk(std::string& out, std::string_view text);
void AppendCommand(std::string& out, std::initializer_list<std::string_view> words);

}  // namespace freshet::resp
