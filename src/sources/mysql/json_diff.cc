#include "sources/mysql/json_diff.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "core/text.h"
#include "sources/mysql/json_binary.h"
#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

enum class Edit : uint8_t { kReplace, kInsert, kRemove };

struct PathStep {
  std::string_view key;
  std::optional<size_t> index;  // Set for an array's cell.
};

// Takes `.key`, `."key"` or `[index]` off the front of `path`. Escapes and `last` are left to the
// database, which is asked for the row instead.
std::optional<PathStep> TakePathStep(std::string_view& path) {
  PathStep step;
  size_t end = 0;
  if (path.starts_with('[')) {
    end = path.find(']');
    if (end == std::string_view::npos) return std::nullopt;
    step.index = ParseNumber<size_t>(path.substr(1, end++ - 1));
    if (!step.index) return std::nullopt;
  } else if (path.starts_with(".\"")) {
    end = path.find_first_of("\"\\", 2);
    if (end == std::string_view::npos || path[end] != '"') return std::nullopt;
    step.key = path.substr(2, end++ - 2);
  } else {
    end = std::min(path.find_first_of(".[", 1), path.size());
    step.key = path.substr(1, end - 1);
    if (path[0] != '.' || step.key.find('\\') != std::string_view::npos) return std::nullopt;
  }
  path.remove_prefix(end);
  return step;
}

// A document in which only the containers on an edit's path are unpacked.
// NOLINTBEGIN(misc-no-recursion): bounded by kMaxJsonDepth
class EditedJson {
 public:
  EditedJson(std::string_view key, JsonValue value) : key_(key), value_(value) {}

  bool Apply(Edit edit, std::string_view path, JsonValue value, size_t depth) {
    if (path.empty() || depth > kMaxJsonDepth) return false;
    const std::optional<PathStep> step = TakePathStep(path);
    if (!step || !(step->index ? value_.is_array() : value_.is_object())) return false;
    Unpack();
    const auto child = Find(*step);
    const bool found = child != children_.end() && child->key_ == step->key;
    if (!path.empty()) return found && child->Apply(edit, path, value, depth + 1);

    if (edit == Edit::kInsert) {
      if (found && !step->index) return false;
      children_.emplace(child, step->key, value);
      return true;
    }
    if (!found) return false;
    if (edit == Edit::kRemove) {
      children_.erase(child);
    } else {
      *child = EditedJson(step->key, value);
    }
    return true;
  }

  void Print(size_t max_size, std::string& out) const {
    if (out.size() > max_size) ThrowCorrupt("a JSON document whose parts overlap");
    if (!unpacked_) {
      value_.Print(out);
      return;
    }
    out += value_.is_object() ? '{' : '[';
    for (const EditedJson& child : children_) {
      if (&child != children_.data()) out += ", ";
      if (value_.is_object()) {
        AppendJsonString(child.key_, out);
        out += ": ";
      }
      child.Print(max_size, out);
    }
    out += value_.is_object() ? '}' : ']';
  }

 private:
  void Unpack() {
    if (std::exchange(unpacked_, true)) return;
    for (size_t i = 0; i < value_.size(); ++i) {
      children_.emplace_back(value_.is_object() ? value_.KeyAt(i) : "", value_.At(i));
    }
  }

  // Where the child is, or would go. Keys are ordered by length, then by bytes.
  std::vector<EditedJson>::iterator Find(const PathStep& step) {
    if (step.index) {
      return children_.begin() + static_cast<ptrdiff_t>(std::min(*step.index, children_.size()));
    }
    return std::ranges::partition_point(children_, [&](const EditedJson& child) {
      return std::pair(child.key_.size(), child.key_) < std::pair(step.key.size(), step.key);
    });
  }

  std::string_view key_;
  JsonValue value_;
  bool unpacked_ = false;
  std::vector<EditedJson> children_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

bool PrintEditedJson(std::string_view document, std::string_view edits, std::string& out) {
  EditedJson root("", JsonValue::Parse(document));
  for (ByteReader reader(edits); !reader.empty();) {
    const auto edit = static_cast<Edit>(reader.Byte());
    if (edit > Edit::kRemove) ThrowCorrupt("an unknown kind of JSON edit");
    const std::string_view path = ReadPackedBytes(reader);
    const JsonValue value = JsonValue::Parse(edit == Edit::kRemove ? "" : ReadPackedBytes(reader));
    if (!path.starts_with('$') || !root.Apply(edit, path.substr(1), value, 0)) return false;
  }
  root.Print(out.size() + (16 * (document.size() + edits.size())), out);
  return true;
}

}  // namespace freshet::mysql
