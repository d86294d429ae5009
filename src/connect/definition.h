#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

// A connector as its user gave it, and its JSON.
namespace freshet::connect {

using Settings = std::map<std::string, std::string, std::less<>>;

enum class Target : uint8_t { kRunning, kPaused, kStopped };

struct Definition {
  std::string name;
  Settings settings;
  Target target = Target::kRunning;
  // Another connector's, for one that names none. Kept, since that one may be deleted.
  std::string borrowed_brokers;
  // For a sink, in the same way: the scheme of the source connector that writes its topics.
  std::string borrowed_database;

  bool operator==(const Definition&) const = default;
};

std::string_view NameOf(Target target);  // RUNNING, PAUSED or STOPPED.

// Each of these throws kConfig, with a message that repeats no value.

// The body of POST /connectors: {name, config, initial_state}.
Definition ParseCreation(std::string_view json);
// `base` with the members of an object laid over it. A null removes one.
Settings ParseSettings(std::string_view json, Settings base = {});
// What a file holds, passwords too. It starts with its format's version.
Definition ParseStored(std::string_view json);
std::string StoredJson(const Definition& definition);

std::string SettingsJson(const Settings& settings);

// What a reply may show: each password is replaced by a mask.
Settings Masked(Settings settings);
// For settings that were read back from a reply and edited: puts the passwords of `stored` back,
// unless they would now be sent somewhere else.
Settings Unmasked(Settings settings, const Settings& stored);

}  // namespace freshet::connect
