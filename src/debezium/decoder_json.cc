#include "debezium/decoder_json.h"

#include <simdjson.h>

#include <algorithm>
#include <cstring>

#include "views/json_syntax.h"

namespace freshet::debezium::decoding {
namespace {

namespace ondemand = simdjson::ondemand;

std::string_view WithoutSpace(std::string_view text) {
  while (!text.empty() && static_cast<unsigned char>(text.back()) <= ' ') text.remove_suffix(1);
  return text;
}

std::string_view NameIn(ondemand::field& field, Arena& arena) {
  const char* const start = field.key().raw();
  const char* end = start;
  while (*end != '"' && *end != '\\') ++end;
  if (*end == '"') return {start, end};
  return arena.Copy(field.unescaped_key());
}

Member ReadMember(std::string_view name, ondemand::value value, Arena& arena) {
  const std::string_view token = WithoutSpace(value.raw_json_token());
  if (token.size() >= 2 && token.front() == '"') {
    const bool escaped = token.find('\\') != token.npos;
    return {name, JsonType::kString,
            escaped ? arena.Copy(value.get_string()) : token.substr(1, token.size() - 2)};
  }
  if (token == "{" || token == "[") {
    const JsonType type = token == "{" ? JsonType::kObject : JsonType::kArray;
    return {name, type, WithoutSpace(simdjson::to_json_string(value))};
  }
  if (token == "null") return {name};
  if (token == "true" || token == "false") return {name, JsonType::kBool, token};
  if (!json::IsNumber(token)) throw Malformed("it is not JSON");
  return {name, JsonType::kNumber, token};
}

}  // namespace

const Member& Find(const Members& members, std::string_view name) {
  static constexpr Member kAbsent;
  const auto found = std::ranges::find(members, name, &Member::name);
  return found == members.end() ? kAbsent : *found;
}

Error Malformed(const std::string& what) {
  return {ErrorKind::kCorrupt, what, "write Debezium's records with Kafka Connect's JsonConverter"};
}

struct JsonReader::Parser {
  template <typename Visit>
  void Read(std::string_view text, char open, char close, Visit visit) {
    text = WithoutSpace(text);
    const size_t start = text.find_first_not_of(" \t\r\n");
    if (start == text.npos || text[start] != open || text.back() != close) {
      throw Malformed(open == '{' ? "it is not a JSON object" : "a JSON array is missing");
    }
    try {
      ondemand::document document =
          parser.iterate(text.data(), text.size(), text.size() + simdjson::SIMDJSON_PADDING);
      visit(document);
      if (document.current_location().error() != simdjson::OUT_OF_BOUNDS) {
        throw Malformed("it goes on after its JSON ends");
      }
    } catch (const simdjson::simdjson_error&) {
      throw Malformed("it is not JSON in UTF-8");
    }
  }

  ondemand::parser parser;
};

JsonReader::JsonReader() : parser_(std::make_unique<Parser>()) {}
JsonReader::~JsonReader() = default;

std::string_view JsonReader::Padded(std::string_view text, Arena& arena) {
  char* const copy = arena.Reserve(text.size() + simdjson::SIMDJSON_PADDING);
  std::memset(copy + text.copy(copy, text.size()), ' ', simdjson::SIMDJSON_PADDING);
  return arena.Take(text.size());
}

void JsonReader::ReadObject(std::string_view text, Arena& arena, Members& out) {
  out.clear();
  parser_->Read(text, '{', '}', [&](ondemand::document& document) {
    for (ondemand::field field : document.get_object()) {
      const std::string_view name = NameIn(field, arena);
      out.push_back(ReadMember(name, field.value(), arena));
    }
  });
}

void JsonReader::ReadArray(std::string_view text, Arena& arena, Members& out) {
  out.clear();
  parser_->Read(text, '[', ']', [&](ondemand::document& document) {
    for (ondemand::value item : document.get_array()) out.push_back(ReadMember({}, item, arena));
  });
}

std::optional<Document> Document::Parse(std::string_view text) try {
  Document document;
  JsonReader().ReadObject(JsonReader::Padded(text, document.arena_), document.arena_,
                          document.members_);
  return document;
} catch (const Error&) {
  return std::nullopt;
}

std::optional<Members> Document::Items(std::string_view name) try {
  const Member& array = (*this)[name];
  if (array.type != JsonType::kArray) return std::nullopt;
  Members items;
  JsonReader().ReadArray(array.text, arena_, items);
  return items;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace freshet::debezium::decoding
