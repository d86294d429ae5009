#include "connect/properties.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace freshet::connect {

std::optional<std::string> Properties::Exact(const std::string& name) {
  asked_.insert(name);
  const auto found = settings_.find(name);
  if (found == settings_.end()) return std::nullopt;
  if (found->second.find('\0') == std::string::npos) return found->second;
  Refuse(name, "holds a zero byte", "remove that");
  return std::nullopt;
}

std::optional<std::string> Properties::Text(const std::string& name) {
  std::string text(Trim(Exact(name).value_or("")));
  if (text.empty()) return std::nullopt;
  return text;
}

std::string Properties::Required(const std::string& name, const std::string& older) {
  const std::string fallback = older.empty() ? "" : Text(older).value_or("");
  std::string text = Text(name).value_or(fallback);
  if (text.empty()) Refuse(name, "is missing", "add it");
  return text;
}

std::vector<std::string> Properties::List(const std::string& name) {
  const std::string text = Text(name).value_or("");
  std::vector<std::string> items;
  std::set<std::string_view> seen;
  for (const std::string_view part : Split(text, ',')) {
    if (!Trim(part).empty() && seen.insert(Trim(part)).second) items.emplace_back(Trim(part));
  }
  return items;
}

std::optional<std::string> Properties::Choice(const std::string& name,
                                              const std::vector<std::string>& words) {
  const std::optional<std::string> text = Text(name);
  if (!text) return std::nullopt;
  const auto word = std::ranges::find(words, Lower(*text), Lower);
  if (word != words.end()) return *word;
  Refuse(name, "has a value that is not supported", "write " + Join(words, " or "));
  return std::nullopt;
}

std::optional<bool> Properties::Flag(const std::string& name) {
  const std::optional<std::string> word = Choice(name, {"true", "false"});
  return word ? std::optional(*word == "true") : std::nullopt;
}

std::optional<int> Properties::Number(const std::string& name, int least, int most) {
  const std::optional<std::string> text = Text(name);
  if (!text) return std::nullopt;
  const std::optional<int> number = ParseNumber<int>(*text);
  if (number && *number >= least && *number <= most) return number;
  Refuse(name, "is out of range", fmt::format("give a number from {} to {}", least, most));
  return std::nullopt;
}

void Properties::Refuse(const std::string& name, const std::string& why, const std::string& cure) {
  problems_.try_emplace(name, ErrorKind::kConfig, fmt::format("`{}` {}", Printable(name), why),
                        cure);
}

void Properties::RefuseTheRest() {
  constexpr size_t kLongestLikelyName = 100;
  const std::vector<std::string> known(asked_.begin(), asked_.end());
  for (const auto& [name, value] : settings_) {
    if (asked_.contains(name)) continue;
    Refuse(name, "is not supported",
           fmt::format("remove it; the nearest that is supported is `{}`",
                       Printable(Nearest(name.substr(0, kLongestLikelyName), known))));
  }
}

}  // namespace freshet::connect
