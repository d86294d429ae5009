#include "sinks/redis/checkpoint_hash.h"

#include <fmt/core.h>

#include <array>

#include "core/text.h"
#include "redis/bus.h"

namespace freshet::redis {
namespace {

// In the order of ProgressOf.
constexpr std::array<std::string_view, 4> kProgressFields{"view:", "links:", "rule:", "feed:"};

}  // namespace

std::string ProgressField(ProgressOf kind, const std::string& name) {
  return std::string(kProgressFields.at(static_cast<size_t>(kind))) + name;
}

std::string EncodeProgress(const Progress& progress) { return EncodeWords(progress.Words()); }

std::string EncodePartial(const std::map<std::string, uint64_t>& partial) {
  std::string bytes;
  for (const auto& [table, count] : partial) bytes += EncodeWords({table, std::to_string(count)});
  return bytes;
}

std::optional<Checkpoint> DecodeCheckpoint(resp::Cursor reply) {
  Checkpoint checkpoint;
  std::string_view format;
  for (int64_t left = reply.Next().number / 2; left > 0; --left) {
    const std::string_view field = reply.Next().text;
    const std::string_view value = reply.Next().text;
    if (field == "format") {
      format = value;
    } else if (field == "stamp") {
      checkpoint.stamp = Stamp::Parse(value).value_or(Stamp{});
    } else if (field == "position") {
      checkpoint.position = value;
    } else if (field == "partial") {
      const Words words = DecodeWords(value);
      for (size_t i = 0; i + 1 < words.size(); i += 2) {
        checkpoint.partial[words[i]] = ParseNumber<uint64_t>(words[i + 1]).value_or(0);
      }
    } else if (field == "ahead") {
      checkpoint.ahead = ParseNumber<uint64_t>(value).value_or(0);
    } else if (field == "bypass") {
      checkpoint.bypassed = value == "on";
    }
    for (size_t kind = 0; kind < kProgressFields.size(); ++kind) {
      if (!field.starts_with(kProgressFields[kind])) continue;
      const std::string name(field.substr(kProgressFields[kind].size()));
      checkpoint.Of(static_cast<ProgressOf>(kind))[name] = Progress::FromWords(DecodeWords(value));
    }
  }
  if (format.empty()) return std::nullopt;
  if (format != kCheckpointFormat) {
    throw Error(ErrorKind::kConfig,
                fmt::format("the checkpoint in Redis has format {}, and this version reads {}",
                            Printable(format), kCheckpointFormat),
                "run the newer Freshet that wrote it");
  }
  return checkpoint;
}

}  // namespace freshet::redis
