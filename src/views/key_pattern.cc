#include "views/key_pattern.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace freshet {
namespace {

constexpr size_t kMaxTemplateBytes = 1024;
constexpr std::string_view kHexDigits = "0123456789ABCDEF";

size_t ByteOf(char letter) { return static_cast<unsigned char>(letter); }

bool IsCanonicalInteger(std::string_view text) {
  if (text == "0") return true;
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && text[0] != '0' &&
         std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

}  // namespace

TemplateParts TemplateParts::Parse(std::string_view text) {
  if (text.size() > kMaxTemplateBytes) {
    throw Error(ErrorKind::kConfig, "the key template is longer than 1,024 bytes", "shorten it");
  }
  TemplateParts parts{.literals = {""}};
  for (std::string_view rest = text; !rest.empty();) {
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      parts.literals.back().push_back(rest[0]);
      rest.remove_prefix(2);
    } else if (rest[0] == '{' || rest[0] == '}') {
      const size_t close = rest.find_first_of("{}", 1);
      if (rest[0] == '}' || close == rest.npos || rest[close] != '}' || close == 1) {
        throw Error(ErrorKind::kConfig, fmt::format("the key `{}` has a stray brace", text),
                    "write {column} for a value, and {{ or }} for a brace itself");
      }
      parts.names.emplace_back(Trim(rest.substr(1, close - 1)));
      parts.literals.emplace_back();
      rest.remove_prefix(close + 1);
    } else {
      parts.literals.back().push_back(rest[0]);
      rest.remove_prefix(1);
    }
  }
  return parts;
}

std::string TemplateLiteral(std::string_view text) {
  std::string literal;
  for (const char letter : text) literal.append(letter == '{' || letter == '}' ? 2 : 1, letter);
  return literal;
}

KeyPattern::KeyPattern(std::vector<std::string> literals, std::vector<bool> integers)
    : literals_(std::move(literals)), integers_(std::move(integers)) {
  text_ = TemplateLiteral(literals_[0]);
  for (size_t i = 0; i < integers_.size(); ++i) {
    text_ += (integers_[i] ? "{#}" : "{*}") + TemplateLiteral(literals_[i + 1]);
    if (i == 0) continue;
    // A separator is the first byte between two values, or the first two if that is the brace of
    // a hash tag. It must not be one of the bytes that an escape is written with.
    const std::string& between = literals_[i];
    const bool brace = between.starts_with('{') || between.starts_with('}');
    const std::string separators = between.substr(0, brace ? 2 : 1);
    if (between.empty() || separators.find_first_of("%0123456789ABCDEF") != separators.npos) {
      throw Error(ErrorKind::kConfig, "two columns of the key have no separator between them",
                  "put a character such as : between them");
    }
    escaped_.set('%');
    for (const char separator : separators) escaped_.set(ByteOf(separator));
  }
}

KeyPattern KeyPattern::FromText(std::string_view text) {
  TemplateParts parts = TemplateParts::Parse(text);
  std::vector<bool> integers;
  integers.reserve(parts.names.size());
  for (const std::string& name : parts.names) integers.push_back(name == "#");
  return {std::move(parts.literals), std::move(integers)};
}

void KeyPattern::AppendValue(std::string_view value, std::string& out) const {
  if (integers_.size() == 1) {
    out.append(value);
    return;
  }
  for (const char letter : value) {
    const size_t byte = ByteOf(letter);
    if (escaped_[byte]) {
      out.append({'%', kHexDigits[byte >> 4], kHexDigits[byte & 15]});
    } else {
      out.push_back(letter);
    }
  }
}

void KeyPattern::Append(Row row, std::span<const uint32_t> columns, std::string& out) const {
  out.append(literals_[0]);
  for (size_t i = 0; i < columns.size(); ++i) {
    AppendValue(row[columns[i]].text(), out);
    if (!literals_[i + 1].empty()) out.append(literals_[i + 1]);
  }
}

std::string KeyPattern::Render(const Key& values) const {
  std::string out = literals_[0];
  for (size_t i = 0; i < values.size(); ++i) {
    AppendValue(values[i], out);
    out.append(literals_[i + 1]);
  }
  return out;
}

// Accepts only what AppendValue writes, so that no value has two spellings.
bool KeyPattern::Unescape(std::string_view escaped, std::string& value) const {
  value.clear();
  for (size_t at = 0; at < escaped.size(); ++at) {
    size_t byte = ByteOf(escaped[at]);
    const bool is_escape = byte == '%';
    if (is_escape) {
      if (at + 2 >= escaped.size()) return false;
      const size_t high = kHexDigits.find(escaped[at + 1]);
      const size_t low = kHexDigits.find(escaped[at + 2]);
      if (high > 15 || low > 15) return false;
      byte = (high << 4) | low;
      at += 2;
    }
    if (escaped_[byte] != is_escape) return false;
    value.push_back(static_cast<char>(byte));
  }
  return true;
}

bool KeyPattern::Match(std::string_view key, Key* values) const {
  if (!key.starts_with(literals_.front())) return false;
  key.remove_prefix(literals_.front().size());
  if (values != nullptr) values->resize(integers_.size());
  if (integers_.empty()) return key.empty();
  if (!key.ends_with(literals_.back())) return false;
  key.remove_suffix(literals_.back().size());

  std::string unescaped;
  for (size_t i = 0; i < integers_.size(); ++i) {
    std::string_view value = key;
    if (i + 1 < integers_.size()) {
      value = key.substr(0, key.find(literals_[i + 1][0]));
      key.remove_prefix(value.size());
      if (!key.starts_with(literals_[i + 1])) return false;
      key.remove_prefix(literals_[i + 1].size());
    }
    if (integers_.size() > 1) {
      if (!Unescape(value, unescaped)) return false;
      value = unescaped;
    }
    if (integers_[i] && !IsCanonicalInteger(value)) return false;
    if (values != nullptr) (*values)[i].assign(value);
  }
  return true;
}

// A regular expression for slightly more than the pattern's keys.
std::vector<KeyPattern::Step> KeyPattern::Steps() const {
  std::bitset<256> digits;
  for (const char digit : std::string_view(escaped_['-'] ? "0123456789%D" : "0123456789-")) {
    digits.set(ByteOf(digit));
  }
  std::vector<Step> steps;
  for (size_t i = 0; i < literals_.size(); ++i) {
    for (const char letter : literals_[i]) steps.emplace_back().bytes.set(ByteOf(letter));
    if (i == integers_.size()) break;
    if (integers_[i]) steps.push_back({digits, false});
    steps.push_back({integers_[i] ? digits : (~escaped_).set('%'), true});
  }
  return steps;
}

bool KeyPattern::Overlaps(const KeyPattern& other) const {
  if (!prefix().starts_with(other.prefix()) && !other.prefix().starts_with(prefix())) return false;
  const std::vector<Step> ours = Steps();
  const std::vector<Step> theirs = other.Steps();
  // reached[i][j]: some text takes us to our step i, and them to their step j.
  std::vector reached(ours.size() + 1, std::vector<bool>(theirs.size() + 1));
  reached[0][0] = true;
  for (size_t i = 0; i <= ours.size(); ++i) {
    for (size_t j = 0; j <= theirs.size(); ++j) {
      if (!reached[i][j]) continue;
      if (i < ours.size() && ours[i].repeats) reached[i + 1][j] = true;
      if (j < theirs.size() && theirs[j].repeats) reached[i][j + 1] = true;
      if (i < ours.size() && j < theirs.size() && (ours[i].bytes & theirs[j].bytes).any()) {
        reached[ours[i].repeats ? i : i + 1][theirs[j].repeats ? j : j + 1] = true;
      }
    }
  }
  return reached.back().back();
}

size_t PatternIndex::Add(KeyPattern pattern) {
  const std::string& prefix = pattern.prefix();
  by_prefix_[prefix].push_back(patterns_.size());
  if (std::ranges::count(prefix_sizes_, prefix.size()) == 0) prefix_sizes_.push_back(prefix.size());
  if (prefix.empty()) {
    first_bytes_.set();
  } else {
    first_bytes_.set(ByteOf(prefix[0]));
  }
  patterns_.push_back(std::move(pattern));
  return patterns_.size() - 1;
}

size_t PatternIndex::Find(std::string_view key, Key* values) const {
  if (!key.empty() && !first_bytes_[ByteOf(key[0])]) return kNone;
  for (const size_t size : prefix_sizes_) {
    const auto found = size > key.size() ? by_prefix_.end() : by_prefix_.find(key.substr(0, size));
    if (found == by_prefix_.end()) continue;
    for (const size_t number : found->second) {
      if (patterns_[number].Match(key, values)) return number;
    }
  }
  return kNone;
}

std::string PatternIndex::CommonPrefix() const {
  if (by_prefix_.empty()) return {};
  const std::string& first = by_prefix_.begin()->first;
  return {first.begin(), std::ranges::mismatch(first, by_prefix_.rbegin()->first).in1};
}

}  // namespace freshet
