#include "sinks/checkpoint.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/endpoint.h"
#include "core/error.h"
#include "core/text.h"

namespace freshet {
namespace {

// A line is percent-encoded words with a space after each. The first says what the line is.
constexpr std::string_view kTextFormat = "freshet-checkpoint 1 \n";
// In the order of ProgressOf.
constexpr std::array<std::string_view, 4> kProgressWords{"view", "links", "rule", "feed"};
constexpr std::array kProgressMembers{&Checkpoint::views, &Checkpoint::links, &Checkpoint::rules,
                                      &Checkpoint::feeds};

void AppendLine(const Key& words, std::string& text) {
  for (const std::string& word : words) text += PercentEncoded(word) + " ";
  text += '\n';
}

void ReadLine(const Key& words, Checkpoint& checkpoint) {
  const auto count = [&](size_t i) { return ParseNumber<uint64_t>(words[i]).value_or(0); };
  const auto* const kind = std::ranges::find(kProgressWords, words[0]);
  if (words[0] == "at" && words.size() == 4) {
    checkpoint.stamp = Stamp::Parse(words[1]).value_or(Stamp());
    checkpoint.position = words[2];
    checkpoint.ahead = count(3);
  } else if (words[0] == "partial" && words.size() == 3) {
    checkpoint.partial[words[1]] = count(2);
  } else if (kind != kProgressWords.end() && words.size() >= 4) {
    checkpoint.Of(static_cast<ProgressOf>(kind - kProgressWords.begin()))[words[1]] =
        Progress::FromWords({words.begin() + 2, words.end()});
  }
}

}  // namespace

Key Progress::Words() const {
  const char* const building = sweep ? "rebuild" : "copy";
  Key words{definition, ready ? "ready" : building};
  words.insert(words.end(), cursor.begin(), cursor.end());
  return words;
}

Progress Progress::FromWords(const Key& words) {
  if (words.size() < 2) return {};
  return {.definition = words[0],
          .ready = words[1] == "ready",
          .sweep = words[1] == "rebuild",
          .cursor = {words.begin() + 2, words.end()}};
}

std::map<std::string, Progress>& Checkpoint::Of(ProgressOf kind) {
  return this->*kProgressMembers.at(static_cast<size_t>(kind));
}

void Checkpoint::SetProgress(ProgressOf kind, const std::string& name, const Progress* progress) {
  if (progress == nullptr) {
    Of(kind).erase(name);
  } else {
    Of(kind)[name] = *progress;
  }
}

std::string Checkpoint::Serialize() const {
  std::string text(kTextFormat);
  AppendLine({"at", stamp.Serialize(), position, std::to_string(ahead)}, text);
  for (const auto& [table, count] : partial) {
    AppendLine({"partial", table, std::to_string(count)}, text);
  }
  for (size_t kind = 0; kind < kProgressWords.size(); ++kind) {
    for (const auto& [name, progress] : this->*kProgressMembers.at(kind)) {
      Key words = progress.Words();
      words.insert(words.begin(), {std::string(kProgressWords.at(kind)), name});
      AppendLine(words, text);
    }
  }
  return text;
}

Checkpoint Checkpoint::Parse(std::string_view text) {
  if (!text.starts_with(kTextFormat)) {
    throw UnknownFormat("the sink's checkpoint");
  }
  Checkpoint checkpoint;
  for (std::string_view line : Split(text, '\n')) {
    Key words;
    for (size_t end = line.find(' '); end != line.npos; end = line.find(' ')) {
      words.push_back(PercentDecoded(line.substr(0, end)));
      line.remove_prefix(end + 1);
    }
    if (!words.empty()) ReadLine(words, checkpoint);
  }
  return checkpoint;
}

std::string Stamp::Serialize() const { return fmt::format("{} {} {}", leader, epoch, sequence); }

std::optional<Stamp> Stamp::Parse(std::string_view text) {
  Stamp stamp;
  for (uint64_t* part : {&stamp.leader, &stamp.epoch, &stamp.sequence}) {
    const std::string_view digits = text.substr(0, text.find(' '));
    const auto number = ParseNumber<uint64_t>(digits);
    if (!number) return std::nullopt;
    *part = *number;
    text.remove_prefix(std::min(digits.size() + 1, text.size()));
  }
  return stamp;
}

}  // namespace freshet
