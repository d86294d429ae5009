#include "sinks/history/row_json.h"

#include <algorithm>

#include "views/json.h"

namespace freshet::history {
namespace {

// The length of the JSON text at the start of `text`, up to a colon, comma or brace outside it.
size_t TokenSize(std::string_view text) {
  size_t depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quoted) {
      if (c == '\\') ++at;
      quoted = c != '"';
    } else if (c == '"') {
      quoted = true;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (depth == 0 && (c == ':' || c == ',' || c == '}')) {
      return at;
    } else if (c == '}' || c == ']') {
      --depth;
    }
  }
  return text.size();
}

}  // namespace

bool AppendDraft(const View& feed, Row row, bool is_old, std::string& out) {
  bool draft = false;
  const size_t start = out.size();
  out += '{';
  for (size_t i = 0; i < feed.columns.size(); ++i) {
    const Cell cell = row[feed.columns[i]];
    if (cell.is_unknown() && !is_old) continue;
    if (out.size() > start + 1) out += ',';
    out += feed.json_names[i];
    if (cell.is_hole()) {
      out += '?';
      draft = true;
      continue;
    }
    const ValueKind kind = feed.schema->columns[feed.columns[i]].kind;
    const auto value = static_cast<ptrdiff_t>(out.size());
    json::AppendValue(kind, cell, out);
    if (kind != ValueKind::kJson) continue;
    // In valid JSON these can only be white space between tokens.
    const auto is_control = [](char c) { return c == '\n' || c == '\r' || c == '\t'; };
    std::replace_if(out.begin() + value, out.end(), is_control, ' ');
  }
  out += '}';
  return draft;
}

void CompleteDraft(std::string_view draft, std::string_view known, std::string& out) {
  const size_t start = out.size();
  out += '{';
  Members from(known);
  for (Members member(draft); member.Next();) {
    const std::string_view value =
        member.value() == "?" ? FindMember(known, member.name(), from) : member.value();
    if (value.empty()) continue;
    if (out.size() > start + 1) out += ',';
    out.append(member.name()).append(1, ':').append(value);
  }
  out += '}';
}

std::string_view WithoutMembers(std::string_view object, const std::vector<std::string>& names,
                                std::string& buffer) {
  if (object.empty()) return object;
  buffer = '{';
  for (Members member(object); member.Next();) {
    if (std::ranges::count(names, member.name()) > 0) continue;
    if (buffer.size() > 1) buffer += ',';
    buffer.append(member.name()).append(1, ':').append(member.value());
  }
  return buffer += '}';
}

bool Members::Next() {
  for (std::string_view* token : {&name_, &value_}) {
    if (rest_.size() < 3) return false;
    rest_.remove_prefix(1);
    *token = rest_.substr(0, TokenSize(rest_));
    rest_.remove_prefix(token->size());
  }
  return true;
}

std::string_view FindMember(std::string_view object, std::string_view name, Members& from) {
  for (Members member : {from, Members(object)}) {
    while (member.Next()) {
      if (member.name() != name) continue;
      from = member;
      return member.value();
    }
  }
  return {};
}

}  // namespace freshet::history
