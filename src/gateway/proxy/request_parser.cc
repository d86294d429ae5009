#include "gateway/proxy/request_parser.h"

#include <charconv>
#include <optional>
#include <vector>

namespace freshet::gateway {
namespace {

using resp::Parsed;

// Reads the number and the CRLF that follow the type byte at `at`, and moves `at` past them.
inline Parsed ReadLength(std::string_view bytes, size_t& at, int64_t most, int64_t& length) {
  const size_t first = at + 1;
  size_t end = first;
  length = 0;
  for (; end < bytes.size() && bytes[end] >= '0' && bytes[end] <= '9'; ++end) {
    length = (length * 10) + (bytes[end] - '0');
    if (length > most || (end > first && bytes[first] == '0')) return Parsed::kMalformed;
  }
  if (end == bytes.size()) return Parsed::kNeedMore;
  if (end == first || bytes[end] != '\r') return Parsed::kMalformed;
  if (end + 1 == bytes.size()) return Parsed::kNeedMore;
  if (bytes[end + 1] != '\n') return Parsed::kMalformed;
  at = end + 2;
  return Parsed::kDone;
}

bool IsBlank(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

// Takes what follows a backslash inside double quotes off the front of `line`.
char TakeEscape(std::string_view& line) {
  uint8_t code = 0;
  if (line.size() >= 3 && line[0] == 'x' &&
      std::from_chars(line.data() + 1, line.data() + 3, code, 16).ptr == line.data() + 3) {
    line.remove_prefix(3);
    return static_cast<char>(code);
  }
  const char letter = line[0];
  line.remove_prefix(1);
  const size_t known = std::string_view("nrtba").find(letter);
  return known == std::string_view::npos ? letter : std::string_view("\n\r\t\b\a")[known];
}

// Takes one word off the front of `line`. Nothing if its quotes do not balance.
std::optional<std::string> TakeWord(std::string_view& line) {
  std::string word;
  char quote = 0;
  while (!line.empty()) {
    char byte = line[0];
    line.remove_prefix(1);
    if (quote == 0 && IsBlank(byte)) return word;
    if (quote == 0 && (byte == '"' || byte == '\'')) {
      quote = byte;
      continue;
    }
    if (quote != 0 && byte == quote) {
      return line.empty() || IsBlank(line[0]) ? std::optional(word) : std::nullopt;
    }
    if (byte == '\\' && !line.empty() && (quote == '"' || (quote == '\'' && line[0] == '\''))) {
      byte = TakeEscape(line);
    }
    word.push_back(byte);
  }
  return quote == 0 ? std::optional(word) : std::nullopt;
}

}  // namespace

Parsed RequestParser::Parse(std::string_view bytes, Command& command, size_t& size) {
  if (bytes.empty()) return Parsed::kNeedMore;
  return bytes[0] == '*' ? ParseArray(bytes, command, size) : ParseInline(bytes, command, size);
}

Parsed RequestParser::ParseArray(std::string_view bytes, Command& command, size_t& size) {
  if (scanned_ > 0) {
    // The arguments seen earlier have moved since, so a request that is now whole is read again.
    command.args.clear();
    const Parsed rest = ParseArguments(bytes, command);
    if (rest != Parsed::kDone) return rest;
    scanned_ = 0;
  }
  command.args.clear();
  Parsed parsed = ReadLength(bytes, scanned_, kMaxArguments, missing_);
  if (parsed == Parsed::kMalformed) return Malformed("invalid multibulk length");
  if (parsed == Parsed::kDone) parsed = ParseArguments(bytes, command);
  if (parsed != Parsed::kDone) return parsed;
  size = scanned_;
  scanned_ = 0;
  command.wire = bytes.substr(0, size);
  return Parsed::kDone;
}

Parsed RequestParser::ParseArguments(std::string_view bytes, Command& command) {
  for (; missing_ > 0; --missing_) {
    size_t at = scanned_;
    if (at == bytes.size()) return Parsed::kNeedMore;
    if (bytes[at] != '$') return Malformed("expected '$'");
    int64_t length = 0;
    const Parsed head = ReadLength(bytes, at, kMaxArgumentBytes, length);
    if (head == Parsed::kMalformed) return Malformed("invalid bulk length");
    const size_t end = at + static_cast<size_t>(length);
    if (head == Parsed::kNeedMore || end + 2 > bytes.size()) return Parsed::kNeedMore;
    if (bytes[end] != '\r' || bytes[end + 1] != '\n') return Malformed("invalid bulk length");
    command.args.emplace_back(bytes.data() + at, end - at);
    scanned_ = end + 2;
  }
  return Parsed::kDone;
}

Parsed RequestParser::ParseInline(std::string_view bytes, Command& command, size_t& size) {
  const size_t end = bytes.substr(0, kMaxInlineBytes).find('\n', scanned_);
  if (end == bytes.npos) {
    scanned_ = bytes.size();
    return scanned_ < kMaxInlineBytes ? Parsed::kNeedMore : Malformed("too big inline request");
  }
  scanned_ = 0;
  std::vector<std::string> words;
  for (std::string_view line = bytes.substr(0, end); !line.empty();) {
    if (IsBlank(line[0])) {
      line.remove_prefix(1);
    } else if (auto word = TakeWord(line)) {
      words.push_back(std::move(*word));
    } else {
      return Malformed("unbalanced quotes in request");
    }
  }
  inline_wire_.clear();
  resp::AppendHead(inline_wire_, '*', static_cast<int64_t>(words.size()));
  for (const std::string& word : words) resp::AppendBulk(inline_wire_, word);
  ParseArray(inline_wire_, command, size);
  size = end + 1;
  return Parsed::kDone;
}

Parsed RequestParser::Malformed(std::string_view problem) {
  problem_ = problem;
  return Parsed::kMalformed;
}

}  // namespace freshet::gateway
