#include "sources/mysql/charset.h"

#include <algorithm>
#include <utility>

#include "core/byte_reader.h"

namespace freshet::mysql {
namespace {

void AppendCodePoint(uint64_t code, std::string& out) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const size_t trailing = 1 + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  out += static_cast<char>((0xff80U >> trailing) | (code >> (6 * trailing)));
  for (size_t i = trailing; i-- > 0;) out += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

bool IsAscii(std::string_view text) {
  uint8_t bits = 0;
  for (const char c : text) bits |= static_cast<uint8_t>(c);
  return bits < 0x80;
}

}  // namespace

Charset::Charset(std::string_view name, Translator translator)
    : form_(FormOf(name)),
      extends_ascii_(form_ >= Form::kSingleByte && name != "swe7"),
      translator_(std::move(translator)) {}

Charset::Form Charset::FormOf(std::string_view name) {
  if (name == "binary") return Form::kBinary;
  if (name.starts_with("utf8")) return Form::kUtf8;
  if (name == "ucs2") return Form::kUcs2;
  if (name == "utf16") return Form::kUtf16;
  if (name == "utf16le") return Form::kUtf16le;
  if (name == "utf32") return Form::kUtf32;
  if (name == "sjis" || name == "cp932") return Form::kShiftJis;
  if (name == "ujis" || name == "eucjpms") return Form::kEucJp;
  if (name == "gb18030") return Form::kGb18030;
  if (name == "big5" || name == "euckr" || name == "gb2312" || name == "gbk") {
    return Form::kDoubleByte;
  }
  return Form::kSingleByte;
}

std::string_view Charset::Convert(std::string_view text, std::string& scratch) {
  if (extends_ascii_ && IsAscii(text)) return text;
  scratch.clear();
  if (form_ < Form::kSingleByte) {
    AppendUnicode(text, scratch);
  } else {
    AppendMapped(text, scratch);
  }
  return scratch;
}

void Charset::AppendUnicode(std::string_view text, std::string& out) const {
  ByteReader reader(text);
  const size_t unit_bytes = form_ == Form::kUtf32 ? 4 : 2;
  const auto unit = [&] {
    return form_ == Form::kUtf16le ? reader.LittleEndian(2) : reader.BigEndian(unit_bytes);
  };
  const bool has_pairs = form_ == Form::kUtf16 || form_ == Form::kUtf16le;
  while (!reader.empty()) {
    uint64_t code = unit();
    if (has_pairs && (code & 0xfc00) == 0xd800) {
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit() & 0x3ff);
    }
    AppendCodePoint(code <= 0x10ffff ? code : '?', out);
  }
}

void Charset::AppendMapped(std::string_view text, std::string& out) {
  const Page& single_bytes = PageOf("");
  while (!text.empty()) {
    const size_t size = std::min(CharacterBytes(text), text.size());
    const Page& page = size == 1 ? single_bytes : PageOf(text.substr(0, size - 1));
    const size_t last = static_cast<uint8_t>(text[size - 1]) - (size == 4 ? size_t{'0'} : 0);
    if (last < page.size() && !page[last].empty()) {
      out += page[last];
    } else {
      out += '?';
    }
    text.remove_prefix(size);
  }
}

size_t Charset::CharacterBytes(std::string_view text) const {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead <= 0x80 || form_ == Form::kSingleByte) return 1;
  if (form_ == Form::kShiftJis && lead >= 0xa0 && lead <= 0xdf) return 1;
  if (form_ == Form::kEucJp && lead == 0x8f) return 3;
  if (form_ == Form::kGb18030 && text.size() > 1 && text[1] >= '0' && text[1] <= '9') return 4;
  return 2;
}

const Charset::Page& Charset::PageOf(std::string_view prefix) {
  const uint64_t id = ByteReader(prefix).BigEndian(prefix.size());
  if (const auto found = pages_.find(id); found != pages_.end()) return found->second;
  // A character of four bytes ends in a digit.
  const auto [first, count] = prefix.size() == 3 ? std::pair(int{'0'}, 10) : std::pair(0, 256);
  std::vector<std::string> characters(count, std::string(prefix));
  for (int i = 0; i < count; ++i) characters[i] += static_cast<char>(first + i);
  return pages_.emplace(id, translator_(characters)).first->second;
}

}  // namespace freshet::mysql
