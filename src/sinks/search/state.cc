#include "sinks/search/state.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "sinks/search/cluster.h"
#include "views/json.h"

namespace freshet::search {
namespace {

constexpr uint64_t kStateFormat = 1;
constexpr std::chrono::seconds kDeletesRemembered{60};  // index.gc_deletes
constexpr std::chrono::seconds kFenceTrustedFor{5};
static_assert(kFenceTrustedFor + Backoff::kPatience + Client::kLongestRequest < kDeletesRemembered);

std::string RenderGeneration(const Generation& generation) {
  return fmt::format(R"({{"index":{},"uuid":{},"adopted":{},"ids":"{}","hex":{:d}}})",
                     json::Quoted(generation.index), json::Quoted(generation.uuid),
                     json::Quoted(generation.adopted), generation.ids, generation.hex);
}

Generation GenerationAt(Json json, const std::string& pointer) {
  return {.index = std::string(TextAt(json, pointer + "/index")),
          .uuid = std::string(TextAt(json, pointer + "/uuid")),
          .adopted = std::string(TextAt(json, pointer + "/adopted")),
          .ids = std::string(TextAt(json, pointer + "/ids")),
          .hex = NumberAt(json, pointer + "/hex") != 0};
}

std::string RenderState(const State& state, uint64_t version) {
  std::vector<std::string> targets;
  targets.reserve(state.layout.targets.size());
  for (const auto& [name, target] : state.layout.targets) {
    targets.push_back(fmt::format(R"({{"name":{},"live":{},"next":{}}})", json::Quoted(name),
                                  RenderGeneration(target.live), RenderGeneration(target.next)));
  }
  std::vector<std::string> links;
  links.reserve(state.layout.links.size());
  for (const auto& [table, generation] : state.layout.links) {
    links.push_back(fmt::format(R"({{"table":{},"live":{}}})", json::Quoted(table),
                                RenderGeneration(generation)));
  }
  return fmt::format(
      R"({{"format":{},"version":{},"checkpoint":{},"targets":[{}],"links":[{}],"link_edits":{}}})",
      kStateFormat, version, json::Quoted(state.checkpoint.Serialize()), Join(targets, ","),
      Join(links, ","), json::Quoted(state.link_edits));
}

State ParseState(Json reply) {
  if (NumberAt(reply, "/_source/format") != kStateFormat) {
    throw UnknownFormat("the search sink's checkpoint");
  }
  State state{.checkpoint = Checkpoint::Parse(TextAt(reply, "/_source/checkpoint")),
              .link_edits = std::string(TextAt(reply, "/_source/link_edits"))};
  for (const Json target : ItemsAt(reply, "/_source/targets")) {
    state.layout.targets[std::string(TextAt(target, "/name"))] = {GenerationAt(target, "/live"),
                                                                  GenerationAt(target, "/next")};
  }
  for (const Json links : ItemsAt(reply, "/_source/links")) {
    state.layout.links[std::string(TextAt(links, "/table"))] = GenerationAt(links, "/live");
  }
  return state;
}

}  // namespace

std::set<std::string, std::less<>> Layout::Indexes() const {
  std::set<std::string, std::less<>> indexes;
  for (const auto& [name, target] : targets) indexes.insert({target.live.index, target.next.index});
  for (const auto& [table, generation] : links) indexes.insert(generation.index);
  indexes.erase("");
  return indexes;
}

std::string StateAlias(const Config& config) { return OwnIndexPrefix(config) + "_state"; }

StateStore::StateStore(const Config& config)
    : config_(config),
      path_(PathOf(StateAlias(config)) + "/_doc" +
            PathOf(config.part.empty() ? "checkpoint" : "checkpoint:" + config.part)) {}

StateStore::Revision StateStore::RevisionOf(Json reply) {
  return {NumberAt(reply, "/_seq_no"), NumberAt(reply, "/_primary_term")};
}

std::optional<State> StateStore::Read(Client& client) {
  revision_.reset();
  if (client.Send("GET", path_) == 404) return std::nullopt;
  if (!client.ok()) throw client.Failure();
  const Json reply = client.Parse();
  if (TextAt(reply, "/_id").empty()) throw client.Unreadable();
  revision_ = RevisionOf(reply);
  version_ = NumberAt(reply, "/_source/version");
  return ParseState(reply);
}

void StateStore::CreateStateIndex(Client& client) const {
  const std::string index = StateAlias(config_) + ".1";
  CreateIndex(client, index,
              R"("settings":{"number_of_shards":1,"auto_expand_replicas":"0-1"},)"
              R"("mappings":{"dynamic":false,"properties":{"writer":{"type":"keyword"}}})");
  client.Call("PUT", PathOf(index) + "/_alias" + PathOf(StateAlias(config_)));
}

void StateStore::Write(Client& client, const State& state) {
  if (!revision_) CreateStateIndex(client);
  const Clock::time_point now = Clock::now();
  version_ = std::max(version_ + 1, static_cast<uint64_t>(NowUs()));
  const std::string condition = revision_ ? fmt::format("if_seq_no={}&if_primary_term={}",
                                                        revision_->sequence, revision_->term)
                                          : "op_type=create";
  const uint64_t status =
      client.Send("PUT", path_ + "?require_alias=true&" + condition, RenderState(state, version_));
  if (status == 404 || status == 409) throw Lost(client);
  if (!client.ok()) throw client.Failure();
  revision_ = RevisionOf(client.Parse());
  written_at_ = now;
}

void StateStore::Confirm(Client& client) const {
  if (client.Send("GET", path_ + "?_source=false") == 404) throw Lost(client);
  if (!client.ok()) throw client.Failure();
  if (RevisionOf(client.Parse()) != revision_) throw Lost(client);
}

void StateStore::ConfirmIfOld(Client& client) const {
  if (Clock::now() - written_at_ > kFenceTrustedFor) Confirm(client);
}

Error StateStore::Lost(Client& client) const {
  client.Send("GET", path_ + "?_source=false");
  if (client.ok() && (!revision_ || RevisionOf(client.Parse()).sequence > revision_->sequence)) {
    return {ErrorKind::kFenced, "another process has taken over the search sink", "none is needed"};
  }
  return {ErrorKind::kSinkLost, "the search server no longer holds the checkpoint",
          "none is needed"};
}

}  // namespace freshet::search
