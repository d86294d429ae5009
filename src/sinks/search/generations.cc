#include "sinks/search/generations.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/log.h"
#include "core/text.h"
#include "sinks/search/documents.h"
#include "sinks/search/links.h"
#include "sinks/search/mappings.h"
#include "views/json.h"

namespace freshet::search {
namespace {

std::string IndexToken() { return RandomToken().substr(0, 10); }

Generation WithIds(Generation generation, const View& view) {
  generation.ids = IdScheme(view);
  generation.hex = HasHexIds(view);
  return generation;
}

}  // namespace

std::string IdScheme(const View& view) {
  Key parts{view.schema->name, view.pattern.text(), HasHexIds(view) ? "hex" : "text"};
  for (const uint32_t id : view.key_columns) parts.push_back(view.schema->columns[id].name);
  return HashHex(Pack(parts));
}

Generations::Generations(const Config& config, Client& client)
    : config_(config), client_(client), prefix_(OwnIndexPrefix(config)) {}

const KeyEntry* Generations::EntryOf(std::string_view name) const {
  const auto entry = std::ranges::find(config_.keys, name, &KeyEntry::index);
  return entry == config_.keys.end() ? nullptr : &*entry;
}

std::string Generations::Definition(const View& view) const {
  return IndexDefinition(view, config_.search->indexes.at(view.entry.index));
}

std::optional<Error> Generations::Trespass(const Listing& listing, const KeyEntry& entry) const {
  if (entry.adopt || !listing.IsForeign(entry.index)) return std::nullopt;
  return config_.ErrorAt(
      entry.key.line,
      fmt::format("the search server already has an index or alias `{}` that is not this "
                  "deployment's",
                  entry.index),
      "choose another `index`, or add `adopt: true` to let Freshet take the name and delete or "
      "overwrite what it holds");
}

Error Generations::Unmakeable(const View& view) const {
  return config_.ErrorAt(
      view.entry.key.line,
      fmt::format("the index `{}` cannot be made: {}", view.entry.index, client_.Reason()),
      "correct its `mappings` or `settings`, or leave the column out with `columns`");
}

std::optional<Error> Generations::TryOut(const View& view) const {
  // With its own priority, so that it is in conflict with no template. Not every user may ask.
  const std::string request =
      fmt::format(R"({{"index_patterns":["{}_trial"],"priority":918273645,"template":{{{}}}}})",
                  prefix_, Definition(view));
  if (client_.Send("POST", "/_index_template/_simulate", request) != 400) return std::nullopt;
  return Unmakeable(view);
}

Generation Generations::Make(const std::string& index, const std::string& definition) const {
  CreateIndex(client_, index, definition);
  const Json reply = client_.Call("GET", PathOf(index) + "?filter_path=*.settings");
  for (const auto& [name, about] : MembersAt(reply, "")) {
    if (std::string uuid = UuidIn(about); !uuid.empty()) return {index, std::move(uuid)};
  }
  throw client_.Unreadable();
}

Generation Generations::MakeFor(const View& view, const std::string& index,
                                const std::string& definition) const {
  try {
    return WithIds(Make(index, definition), view);
  } catch (const Error&) {
    if (client_.status() == 400) throw Unmakeable(view);
    throw;
  }
}

Generation Generations::Create(const View& view) const {
  const std::string index = fmt::format("{}{}.{}", prefix_, view.entry.index, IndexToken());
  return MakeFor(view, index, Definition(view));
}

Generation Generations::CreateForLinks() const {
  return Make(prefix_ + "_links." + IndexToken(), std::string(kLinkIndexDefinition));
}

void Generations::MapNewColumns(const View& view, const std::string& index) const {
  const std::string path = PathOf(index) + "/_mapping";
  std::set<std::string, std::less<>> known;
  for (const auto& [name, about] : MembersAt(client_.Call("GET", path), "")) {
    for (const auto& [field, mapping] : MembersAt(about, "/mappings/properties"))
      known.emplace(field);
  }
  const std::string request = AddedMappings(view, known);
  // With 400, another writer has mapped one first.
  if (!request.empty() && client_.Send("PUT", path, request) != 400 && !client_.ok()) {
    throw client_.Failure();
  }
}

Generation Generations::Attach(const View& view) const {
  const std::string& name = view.entry.index;
  const Listing listing = List();
  if (auto error = Trespass(listing, view.entry)) throw *std::move(error);
  if (listing.IsForeign(name)) {
    return WithIds({.index = name, .adopted = listing.UuidsBehind(name)}, view);
  }
  const std::string stem = fmt::format("{}{}.v", prefix_, name);
  const std::string index = stem + HashHex(view.entry.variant).substr(0, 9);
  for (const std::string& holder : listing.Resolve(name)) {
    const bool outdated = holder != index && holder.starts_with(stem);
    if (outdated && !config_.part.empty()) {
      DeleteIndex(client_, holder);  // Each of its writers then reads its partition again.
      continue;
    }
    MapNewColumns(view, holder);
    return WithIds({.index = holder, .uuid = listing.UuidOf(holder)}, view);
  }
  // Without the alias, it was made by a write to the one that was deleted, and has no mappings.
  if (!listing.UuidOf(index).empty()) DeleteIndex(client_, index);
  const std::string alias = fmt::format(R"(,"aliases":{{{}:{{}}}})", json::Quoted(name));
  return MakeFor(view, index, Definition(view) + alias);
}

std::optional<std::string> Generations::ForgetLost(const Listing& listing, State& state) const {
  std::optional<std::string> lost;
  if (!config_.part.empty()) {
    std::erase_if(state.layout.targets, [&](const auto& target) {
      return !config_.search->indexes.contains(target.first);
    });
  }
  const auto forget = [&](Generation& generation) {
    const bool intact = generation.is_own()
                            ? listing.UuidOf(generation.index) == generation.uuid
                            : generation.adopted.empty() ||
                                  listing.UuidsBehind(generation.index) == generation.adopted;
    if (intact) return false;
    lost = std::exchange(generation, {}).index;
    return true;
  };
  for (auto& [name, target] : state.layout.targets) {
    const bool next_lost = forget(target.next);
    if (!forget(target.live) && !next_lost) continue;
    target.next = {};
    for (auto& [pattern, progress] : state.checkpoint.views) {
      if (IndexOfKey(pattern) == name) progress = {};
    }
    if (!config_.part.empty()) state.checkpoint.position.clear();  // Only the topic has the rows.
  }
  for (auto& [table, generation] : state.layout.links) {
    if (forget(generation)) state.checkpoint.links[table] = {};
  }
  return lost;
}

std::vector<std::string> Generations::Misdirected(const Listing& listing,
                                                  const Layout& layout) const {
  std::vector<std::string> names;
  for (const auto& [name, target] : layout.targets) {
    if (target.live.is_own() && listing.Resolve(name) != std::vector{target.live.index} &&
        EntryOf(name) != nullptr) {
      names.push_back(name);
    }
  }
  return names;
}

void Generations::Reconcile(const Listing& listing, const Layout& stored,
                            const Layout& staged) const {
  for (const std::string& name : Misdirected(listing, stored)) {
    if (auto error = Trespass(listing, *EntryOf(name))) throw *std::move(error);
    const std::string& index = stored.targets.at(name).live.index;
    RefreshIndex(client_, index);
    MoveAlias(client_, listing, name, index);
    log::Info("the index {} is now {}", name, index);
  }
  auto kept = stored.Indexes();
  kept.merge(staged.Indexes());
  // One that the state has lost track of goes on serving until its successor is full.
  for (const KeyEntry& entry : config_.keys) {
    const auto target = stored.targets.find(entry.index);
    if (target != stored.targets.end() && target->second.live.exists()) continue;
    for (std::string& holder : listing.Resolve(entry.index)) kept.insert(std::move(holder));
  }
  const std::string state_index = StateAlias(config_);
  for (const auto& [index, about] : listing.indexes()) {
    if (!listing.IsOwn(index) || kept.contains(index) || index.starts_with(state_index)) continue;
    // Among several writers, any configured index may be another's.
    const std::string name = index.substr(prefix_.size(), index.rfind('.') - prefix_.size());
    if (config_.part.empty() || !config_.search->indexes.contains(name))
      DeleteIndex(client_, index);
  }
}

}  // namespace freshet::search
