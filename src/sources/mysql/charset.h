#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace freshet::mysql {

// Converts one of the server's character sets to UTF-8. Servers map many characters differently
// from iconv and from each other, so the mapping is asked of the server, a page at a time as
// characters first appear.
class Charset {
 public:
  // The UTF-8 for each of some characters; empty for one that is malformed.
  using Translator = std::function<std::vector<std::string>(std::span<const std::string>)>;

  Charset(std::string_view name, Translator translator);

  bool is_binary() const { return form_ == Form::kBinary; }

  // Returns `text` itself if it needs no change, else a view of `scratch`.
  std::string_view ToUtf8(std::string_view text, std::string& scratch) {
    return form_ == Form::kUtf8 || form_ == Form::kBinary ? text : Convert(text, scratch);
  }

 private:
  enum class Form : uint8_t {
    kBinary,
    kUtf8,
    kUcs2,
    kUtf16,
    kUtf16le,
    kUtf32,
    kSingleByte,
    kDoubleByte,
    kShiftJis,
    kEucJp,
    kGb18030,
  };
  // The characters that differ only in their last byte.
  using Page = std::vector<std::string>;

  static Form FormOf(std::string_view name);
  std::string_view Convert(std::string_view text, std::string& scratch);
  void AppendUnicode(std::string_view text, std::string& out) const;
  void AppendMapped(std::string_view text, std::string& out);
  size_t CharacterBytes(std::string_view text) const;
  const Page& PageOf(std::string_view prefix);

  Form form_;
  bool extends_ascii_;
  Translator translator_;
  std::unordered_map<uint64_t, Page> pages_;
};

}  // namespace freshet::mysql
