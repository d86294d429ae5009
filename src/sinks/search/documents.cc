#include "sinks/search/documents.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>

#include "core/arena.h"
#include "core/text.h"
#include "views/json.h"

namespace freshet::search {
namespace {

constexpr size_t kMostIdBytes = 512;
constexpr std::string_view kDigestMark = "freshet:";
// The servers stop at 1,000 digits, 1,000 levels and, in OpenSearch, 20 levels of arrays.
constexpr size_t kLongestNumber = 900;
constexpr int kDeepestValue = 100;
constexpr int kDeepestArray = 16;

class Tamer {
 public:
  Tamer(std::string_view json, std::string& out) : json_(json), out_(out) {}

  void Value(int depth, int arrays) {
    const char first = Peek();
    const size_t start = at_;
    const size_t mark = out_.size();
    bool fit = true;
    if (first == '"') {
      out_.append(String());
    } else if (first != '{' && first != '[') {
      at_ = std::min(json_.find_first_of(",]} \t\r\n", at_), json_.size());
      out_.append(Since(start));
      fit = at_ - start <= kLongestNumber;
    } else if (depth == kDeepestValue || (first == '[' && arrays == kDeepestArray)) {
      SkipContainer();
      fit = false;
    } else {
      fit = Container(first == '{', depth + 1, first == '[' ? arrays + 1 : arrays);
    }
    if (fit) return;
    out_.resize(mark);
    json::AppendString(Since(start), out_);
  }

 private:
  std::string_view Since(size_t start) const { return json_.substr(start, at_ - start); }

  char Peek() {
    while (static_cast<unsigned char>(json_.at(at_)) <= ' ') ++at_;
    return json_[at_];
  }

  void CopyPunctuation() {
    out_.push_back(Peek());
    ++at_;
  }

  std::string_view String() {
    const size_t start = at_++;
    while (json_.at(at_) != '"') at_ += json_[at_] == '\\' ? 2 : 1;
    ++at_;
    return Since(start);
  }

  void SkipContainer() {
    for (size_t open = 0; true;) {
      const char next = Peek();
      if (next == '"') {
        String();
        continue;
      }
      ++at_;
      if (next == '{' || next == '[') ++open;
      if ((next == '}' || next == ']') && --open == 0) return;
    }
  }

  // One name has many spellings.
  std::string_view Unescaped(std::string_view quoted) {
    if (quoted.find('\\') != quoted.npos) {
      thread_local simdjson::dom::parser parser;
      std::string_view name;
      if (parser.parse(quoted.data(), quoted.size()).get(name) == simdjson::SUCCESS) {
        return unescaped_.Copy(name);
      }
    }
    return quoted.substr(1, quoted.size() - 2);
  }

  // False if it repeats a name.
  bool Container(bool object, int depth, int arrays) {
    const auto outer_names = std::ssize(names_);
    CopyPunctuation();
    while (Peek() != (object ? '}' : ']')) {
      if (Peek() == ',') CopyPunctuation();
      if (object) {
        Peek();
        const std::string_view name = String();
        out_.append(name);
        names_.push_back(Unescaped(name));
        CopyPunctuation();
      }
      Value(depth, arrays);
    }
    CopyPunctuation();
    const auto own = names_.begin() + outer_names;
    std::sort(own, names_.end());
    const bool distinct = std::adjacent_find(own, names_.end()) == names_.end();
    names_.erase(own, names_.end());
    return distinct;
  }

  std::string_view json_;
  size_t at_ = 0;
  std::string& out_;
  std::vector<std::string_view> names_;  // Of each object that is open.
  Arena unescaped_;
};

bool HasKind(const View& view, const ColumnIds& columns, ValueKind kind) {
  return std::ranges::any_of(columns,
                             [&](uint32_t id) { return view.schema->columns[id].kind == kind; });
}

bool HoldsJson(const View& view) {
  return HasKind(view, view.columns, ValueKind::kJson) ||
         std::ranges::any_of(view.embeds, HoldsJson);
}

bool MayHoldLongNumber(const View& view, Row row) {
  return !view.embeds.empty() || std::ranges::any_of(view.columns, [&](uint32_t id) {
    return view.schema->columns[id].kind == ValueKind::kNumber && row[id].has_value() &&
           row[id].text().size() > kLongestNumber;
  });
}

}  // namespace

std::string_view IndexOfKey(std::string_view key) { return key.substr(0, key.find('/')); }
std::string_view NameOfKey(std::string_view key) { return key.substr(key.find('/') + 1); }

bool HasHexIds(const View& view) { return HasKind(view, view.key_columns, ValueKind::kBinary); }

std::optional<std::string> Unhex(std::string_view digits) {
  if (digits.size() % 2 != 0 || digits.find_first_not_of("0123456789abcdef") != digits.npos) {
    return std::nullopt;
  }
  return absl::HexStringToBytes({digits.data(), digits.size()});
}

bool MakeId(std::string_view name, bool hex, std::string& id) {
  if (hex) {
    id = Hex(name);
  } else {
    id.assign(name);
  }
  if (!id.empty() && id.size() <= kMostIdBytes && !id.starts_with(kDigestMark) &&
      simdjson::validate_utf8(id)) {
    return false;
  }
  id.assign(kDigestMark).append(Sha256Hex(name));
  return true;
}

std::optional<std::string> NameOfId(std::string_view id, bool hex) {
  if (id.starts_with(kDigestMark)) return std::nullopt;
  return hex ? Unhex(id) : std::string(id);
}

void AppendTamed(std::string_view json, std::string& out) { Tamer(json, out).Value(0, 0); }

void DocumentMaker::Make(const View& view, std::string_view key, Row row) {
  document_.clear();
  view.AppendJson(row, document_);
  if (HoldsJson(view) || (document_.size() > kLongestNumber && MayHoldLongNumber(view, row))) {
    scratch_.clear();
    AppendTamed(document_, scratch_);
    document_.swap(scratch_);
  }
  if (MakeId(NameOfKey(key), HasHexIds(view), id_)) {
    document_.insert(1, fmt::format(R"("{}":"{}",)", kKeyField, Hex(NameOfKey(key))));
  }
}

}  // namespace freshet::search
