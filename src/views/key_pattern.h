#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/row.h"

namespace freshet {

// A template cut at its placeholders. There is one more literal than there are names.
struct TemplateParts {
  std::vector<std::string> literals;
  std::vector<std::string> names;

  // Throws kConfig.
  static TemplateParts Parse(std::string_view text);
};

// The keys that a template can give: a one-to-one mapping between keys and tuples of values. It
// knows no table, so it can be stored, and still name its keys when its entry has gone.
class KeyPattern {
 public:
  // `integers` says for each placeholder whether it holds only integers. Throws kConfig.
  KeyPattern(std::vector<std::string> literals, std::vector<bool> integers);

  // The stored form: the template with {#} for integers and {*} for other values.
  static KeyPattern FromText(std::string_view text);
  const std::string& text() const { return text_; }

  const std::string& prefix() const { return literals_.front(); }

  // Appends the key of `row`, whose `columns` must be values.
  void Append(Row row, std::span<const uint32_t> columns, std::string& out) const;
  std::string Render(const Key& values) const;

  // Whether some values give exactly `key`. If so, and `values` is not null, it receives them.
  bool Match(std::string_view key, Key* values = nullptr) const;

  bool Overlaps(const KeyPattern& other) const;

 private:
  struct Step {
    std::bitset<256> bytes;
    bool repeats = false;  // Any number of times, or else exactly once.
  };

  void AppendValue(std::string_view value, std::string& out) const;
  bool Unescape(std::string_view escaped, std::string& value) const;
  std::vector<Step> Steps() const;

  std::vector<std::string> literals_;
  std::vector<bool> integers_;
  std::bitset<256> escaped_;  // Empty with a single placeholder.
  std::string text_;
};

// Finds which of many patterns a key belongs to, without trying each.
class PatternIndex {
 public:
  static constexpr size_t kNone = SIZE_MAX;

  // Returns the pattern's number, counted from 0.
  size_t Add(KeyPattern pattern);
  size_t Find(std::string_view key, Key* values = nullptr) const;

  size_t size() const { return patterns_.size(); }
  // What all keys of all the patterns start with.
  std::string CommonPrefix() const;

 private:
  std::vector<KeyPattern> patterns_;
  std::map<std::string, std::vector<size_t>, std::less<>> by_prefix_;
  std::vector<size_t> prefix_sizes_;
  std::bitset<256> first_bytes_;
};

// `text` as a literal in a template: with its braces doubled.
std::string TemplateLiteral(std::string_view text);

}  // namespace freshet
