#include "connect/definition.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/text.h"
#include "debezium/decoder_json.h"
#include "views/json.h"
#include "views/json_object.h"

namespace freshet::connect {
namespace {

using debezium::decoding::Document;
using debezium::decoding::JsonType;
using debezium::decoding::Member;

constexpr size_t kMostSettings = 1000;
constexpr std::string_view kStoredFormat = "1";
constexpr std::string_view kMask = "********";
constexpr std::array<std::string_view, 3> kTargetNames{"RUNNING", "PAUSED", "STOPPED"};
constexpr auto kPasswords =
    std::to_array<std::string_view>({"database.password", "connection.password"});
// What decides who is told a password, and who can overhear it.
constexpr auto kDestinations =
    std::to_array<std::string_view>({"connector.class", "database.hostname", "database.port",
                                     "database.ssl.mode", "database.sslmode", "connection.url"});

Document ObjectIn(std::string_view json, std::string_view what) {
  if (std::optional<Document> object = Document::Parse(json)) return *std::move(object);
  throw Error(ErrorKind::kConfig, fmt::format("{} is not a JSON object", what),
              "check its quotes and commas, and that it is in UTF-8");
}

Definition DefinitionIn(const Document& object, std::string_view target_member) {
  if (object["config"].type != JsonType::kObject) {
    throw Error(ErrorKind::kConfig, "`config` is missing, or is not an object",
                R"(send {"name": "...", "config": {...}})");
  }
  Definition definition{.settings = ParseSettings(object["config"].text)};
  if (object["name"].type == JsonType::kString) definition.name = Trim(object["name"].text);
  if (const Member& given = object[target_member]; given.type != JsonType::kNull) {
    const auto* const name = std::ranges::find(kTargetNames, Lower(given.text), Lower);
    if (name == kTargetNames.end()) {
      throw Error(ErrorKind::kConfig, fmt::format("`{}` is not a state", target_member),
                  "write RUNNING, PAUSED or STOPPED");
    }
    definition.target = static_cast<Target>(name - kTargetNames.begin());
  }
  return definition;
}

std::string_view ValueOrNothing(const Settings& settings, std::string_view name) {
  const auto found = settings.find(name);
  return found == settings.end() ? std::string_view() : found->second;
}

}  // namespace

std::string_view NameOf(Target target) { return kTargetNames.at(static_cast<size_t>(target)); }

Definition ParseCreation(std::string_view json) {
  return DefinitionIn(ObjectIn(json, "the body"), "initial_state");
}

Settings ParseSettings(std::string_view json, Settings base) {
  const Document object = ObjectIn(json, "the config");
  if (object.members().size() > kMostSettings) {
    throw Error(ErrorKind::kConfig, "the config has over 1,000 properties", "give fewer");
  }
  for (const Member& member : object.members()) {
    if (member.type == JsonType::kObject || member.type == JsonType::kArray) {
      throw Error(ErrorKind::kConfig, fmt::format("`{}` is not a string", Printable(member.name)),
                  "write a list as one string, with commas");
    }
    if (member.type == JsonType::kNull) {
      base.erase(std::string(member.name));
    } else {
      base[std::string(member.name)] = member.text;
    }
  }
  return base;
}

Definition ParseStored(std::string_view json) {
  const Document object = ObjectIn(json, "it");
  if (object["format"].text != kStoredFormat) {
    throw UnknownFormat("it");
  }
  Definition definition = DefinitionIn(object, "state");
  definition.borrowed_brokers = object["brokers"].text;
  definition.borrowed_database = object["database"].text;
  return definition;
}

std::string StoredJson(const Definition& definition) {
  const std::string& database = definition.borrowed_database;
  return fmt::format(
      R"({{"format":{},"name":{},"state":"{}","brokers":{},{}"config":{}}})", kStoredFormat,
      json::Quoted(definition.name), NameOf(definition.target),
      json::Quoted(definition.borrowed_brokers),
      database.empty() ? "" : fmt::format(R"("database":{},)", json::Quoted(database)),
      SettingsJson(definition.settings));
}

std::string SettingsJson(const Settings& settings) {
  JsonObject object;
  for (const auto& [name, value] : settings) object.Text(name, value);
  return object.Finish();
}

Settings Masked(Settings settings) {
  for (const std::string_view name : kPasswords) {
    if (const auto found = settings.find(name); found != settings.end()) found->second = kMask;
  }
  return settings;
}

Settings Unmasked(Settings settings, const Settings& stored) {
  const bool same_place = std::ranges::all_of(kDestinations, [&](std::string_view name) {
    return ValueOrNothing(settings, name) == ValueOrNothing(stored, name);
  });
  for (const std::string_view name : kPasswords) {
    if (ValueOrNothing(settings, name) != kMask) continue;
    if (!same_place || !stored.contains(name)) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("`{}` is a mask, and no password is stored for this address", name),
                  "give the password itself");
    }
    settings.find(name)->second = stored.find(name)->second;
  }
  return settings;
}

}  // namespace freshet::connect
