#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <iterator>

#include "debezium/encoder_values.h"
#include "views/json.h"

namespace freshet::debezium::encoding {
namespace {

// Takes a string in PostgreSQL's double quotes off the front of `text`. The result is in `text` or,
// if it had escapes, in `unescaped`.
std::string_view TakeQuoted(std::string_view& text, std::string& unescaped) {
  unescaped.clear();
  size_t from = 1;
  size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] != '\\' || at + 1 == text.size()) continue;
    unescaped += text.substr(from, at - from);
    from = ++at;
  }
  const std::string_view last = text.substr(from, at - from);
  text.remove_prefix(std::min(at + 1, text.size()));
  return from == 1 ? last : std::string_view(unescaped += last);
}

bool StartsFourBytes(char byte) { return static_cast<uint8_t>(byte) >= 0xF0; }

}  // namespace

void AppendBytes(std::string_view bytes, std::string& out) {
  json::AppendValue(ValueKind::kBinary, Cell(bytes), out);
}

bool WriteString(const Codec& /*codec*/, std::string_view text, std::string& out) {
  json::AppendString(text, out);
  return true;
}

bool WriteBytes(const Codec& /*codec*/, std::string_view text, std::string& out) {
  AppendBytes(text, out);
  return true;
}

bool WriteHexBytes(const Codec& /*codec*/, std::string_view text, std::string& out) {
  thread_local std::string bytes;
  bytes.clear();
  for (size_t at = 2; at + 2 <= text.size(); at += 2) {
    uint8_t byte = 0;
    std::from_chars(&text[at], &text[at] + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  AppendBytes(bytes, out);
  return true;
}

// Such as `[2:3]={1,NULL}` or `{{"a b",c},{d,e}}`.
bool WriteArray(const Codec& codec, std::string_view text, std::string& out) {
  const Codec& item = *codec.item;
  if (text.find('{') == text.npos) return false;
  text.remove_prefix(text.find('{'));
  thread_local std::string kept;
  std::string unescaped = std::move(kept);  // An item may be an array too, through a domain.
  while (!text.empty()) {
    const char first = text[0];
    if (first == '{' || first == '}' || first == item.delimiter) {
      out += first == item.delimiter ? ',' : first == '{' ? '[' : ']';
      text.remove_prefix(1);
    } else if (first == '"') {
      if (!item.Write(TakeQuoted(text, unescaped), out)) out += "null";
    } else {
      const auto ends = [&](char c) { return c == '}' || c == item.delimiter; };
      const std::string_view word(text.begin(), std::ranges::find_if(text, ends));
      if (word == "NULL" || !item.Write(word, out)) out += "null";
      text.remove_prefix(word.size());
    }
  }
  kept = std::move(unescaped);
  return true;
}

// From `"a"=>"1", "b"=>NULL` to a string that holds a JSON object.
bool WriteHstore(const Codec& codec, std::string_view text, std::string& out) {
  thread_local std::string object;
  thread_local std::string unescaped;
  object = "{";
  while (!text.empty()) {
    if (text[0] == '"') {
      json::AppendString(TakeQuoted(text, unescaped), object);
      continue;
    }
    if (text[0] == '=') object += ':';
    if (text[0] == ',') object += ',';
    if (text[0] == 'N') object += "null";
    text.remove_prefix(1);
  }
  return WriteString(codec, object += '}', out);
}

void EscapeAsConnect(std::string& out, size_t start) {
  const auto may_differ = [](char byte) { return byte == '\\' || StartsFourBytes(byte); };
  if (std::ranges::none_of(std::string_view(out).substr(start), may_differ)) return;
  thread_local std::string original;
  original.assign(out, start);
  out.resize(start);
  for (std::string_view rest = original; !rest.empty();) {
    size_t size = rest[0] == '\\' ? 2 : 1;
    if (rest.starts_with("\\u")) {
      size = 6;
      if (rest.starts_with("\\u0008") || rest.starts_with("\\u000c")) {
        out += rest[5] == '8' ? "\\b" : "\\f";
      } else {
        out.append(rest.substr(0, 5)) += static_cast<char>(rest[5] >= 'a' ? rest[5] - 32 : rest[5]);
      }
    } else if (StartsFourBytes(rest[0]) && rest.size() >= 4) {
      size = 4;
      uint32_t code = rest[0] & 0x07;
      for (const char byte : rest.substr(1, 3)) code = (code << 6) | (byte & 0x3F);
      code -= 0x10000;
      fmt::format_to(std::back_inserter(out), "\\u{:04X}\\u{:04X}", 0xD800 + (code >> 10),
                     0xDC00 + (code & 0x3FF));
    } else {
      out += rest.substr(0, size);
    }
    rest.remove_prefix(std::min(size, rest.size()));
  }
}

}  // namespace freshet::debezium::encoding
