#include "sinks/search/search_sink.h"

#include <fmt/core.h>

#include "core/text.h"
#include "sinks/search/committer.h"
#include "sinks/search/documents.h"
#include "sinks/search/links.h"
#include "sinks/search/read_back.h"

namespace freshet::search {
namespace {

// The server idles while the state is written between two commits.
constexpr size_t kPreferredWrites = 32'000;
constexpr size_t kMostGatheredBytes = size_t{16} << 20;

class SearchSink final : public Sink {
 public:
  explicit SearchSink(const Config& config)
      : config_(config),
        client_(*config.search),
        generations_(config, client_),
        committer_(config, client_, generations_) {}

  std::vector<Error> Check(const Plan& plan) override {
    if (committer_.leads()) {
      Probe();
      committer_.rejections().Refresh();
      return {};
    }
    const std::map<std::string, Progress>& built = Stored().checkpoint.views;
    const Listing listing = generations_.List();
    std::vector<Error> problems;
    for (const View& view : plan.views) {
      const auto progress = built.find(view.pattern.text());
      const bool known = progress != built.end() && progress->second.definition == view.definition;
      std::optional<Error> problem = generations_.Trespass(listing, view.entry);
      if (!problem && !known) problem = generations_.TryOut(view);
      if (problem) problems.push_back(*std::move(problem));
    }
    return problems;
  }

  std::optional<Checkpoint> Load() override {
    loaded_ = true;
    std::optional<State> state = committer_.Load();
    if (!state) return std::nullopt;
    return std::move(state->checkpoint);
  }

  void Begin(const Plan& plan) override {
    bound_.clear();
    for (const View& view : plan.views) {
      const Bound& bound = bound_[view.entry.index] = {IdScheme(view), HasHexIds(view),
                                                       view.backfilled && !shared()};
      if (bound.starts_with_build) continue;
      Target& target = layout().targets[view.entry.index];
      const bool settled =
          !shared() && target.newest().is_own() && target.newest().ids == bound.ids;
      if (!settled) target = {.live = generations_.Attach(view)};
    }
  }

  void SetProgress(ProgressOf kind, const std::string& name, const Progress* progress) override {
    committer_.staged().checkpoint.SetProgress(kind, name, progress);
  }

  void Commit(const CommitPoint& point) override {
    State& state = committer_.staged();
    point.Update(state.checkpoint);
    state.checkpoint.ahead = point.ahead;
    state.link_edits += link_edits_.Take();  // The first commit keeps those that it found.
    committer_.Commit(point.changes);
  }

  void Drain() override { committer_.Drain(); }
  void Probe() override { committer_.Probe(); }

  void Expose() override {
    committer_.Drain();
    if (committer_.leads()) committer_.Probe();
    for (const auto& [name, target] : committer_.stored().layout.targets) {
      if (target.live.exists()) committer_.Refresh(target.live.index);
    }
  }

  size_t preferred_writes() const override {
    return committer_.writes().bytes() < kMostGatheredBytes ? kPreferredWrites : 0;
  }
  uint64_t rejected() const override { return committer_.rejections().size(); }

  std::vector<std::string> Installed(bool remove) override {
    const Listing listing = generations_.List();
    std::vector<std::string> lines;
    for (const auto& [index, about] : listing.indexes()) {
      if (!listing.IsOwn(index)) continue;
      const std::vector<std::string> aliases(about.aliases.begin(), about.aliases.end());
      lines.push_back(fmt::format("the search index {}{}{}", index,
                                  aliases.empty() ? "" : ", known as ", Join(aliases, " and ")));
      if (remove) DeleteIndex(client_, index);
    }
    return lines;
  }

  void Put(const View& view, std::string_view key, Row row, PutMode /*mode*/) override {
    maker_.Make(view, key, row);
    Stage(key, maker_.id(), maker_.document());
  }

  void Remove(std::string_view key) override {
    const auto bound = bound_.find(IndexOfKey(key));
    if (bound == bound_.end()) return;
    MakeId(NameOfKey(key), bound->second.hex, id_);
    Stage(key, id_, {});
  }

  bool BeginBuild(const View& view, bool resumed) override {
    Target& target = layout().targets[view.entry.index];
    // With `backfill: off`, an adopted index stays its maker's.
    if (shared() || (!view.backfilled && !target.live.is_own())) return false;
    if (resumed && target.newest().exists()) return true;
    // With nothing to replace, it may as well be searched while it fills.
    const bool first =
        !target.live.exists() && generations_.List().Resolve(view.entry.index).empty();
    target.next = {};
    (first ? target.live : target.next) = generations_.Create(view);
    return true;
  }

  void EndBuild(const View& view) override {
    Target& target = layout().targets[view.entry.index];
    if (target.next.exists()) target.live = std::exchange(target.next, {});
  }

  bool Retire(const KeyPattern& pattern) override {
    const std::string name(IndexOfKey(pattern.prefix()));
    // With another `id`, the index stays until one that replaces it is full, or else is swept.
    if (const auto bound = bound_.find(name); bound != bound_.end())
      return bound->second.starts_with_build;
    layout().targets.erase(name);
    return true;
  }

  // The index may be past the checkpoint, so a row is better read from the database if there is
  // one.
  std::vector<Row> Recall(const View& view, std::span<const std::string> keys,
                          Arena& arena) override {
    if (!shared()) return std::vector<Row>(keys.size());
    committer_.Drain();
    return RecallRows(client_, layout(), view, keys, arena);
  }

  std::vector<Drift> Compare(const View& view, std::span<const Row> rows) override {
    return CompareDocuments(client_, Stored().layout, view, rows);
  }

  std::vector<std::string> ScanKeys(const std::string& prefix, std::string& cursor) override {
    // What Begin() attached to may hold other writers' documents before this one has stored it.
    const Layout& stored = Stored().layout;
    return ScanDocuments(client_, shared() ? layout() : stored, prefix, cursor);
  }

  void SetLink(const std::string& table, std::string_view link, bool present) override {
    const auto links = layout().links.find(table);
    if (links == layout().links.end() || !links->second.exists()) return;
    link_edits_.Add(links->second.index, link, present);
  }

  void ResetLinks(const std::string& table, bool keep) override {
    layout().links.erase(table);
    if (keep) layout().links[table] = generations_.CreateForLinks();
  }

  std::optional<std::vector<std::vector<std::string>>> FindLinks(
      const std::string& table, std::span<const std::string> prefixes, size_t limit) override {
    const std::map<std::string, Generation>& all = Stored().layout.links;
    const auto links = all.find(table);
    if (links == all.end() || !links->second.exists()) return std::nullopt;
    committer_.Refresh(links->second.index);
    return SearchLinks(client_, links->second.index, prefixes, limit);
  }

 private:
  struct Bound {
    std::string ids;
    bool hex = false;
    bool starts_with_build = false;
  };

  Layout& layout() { return committer_.staged().layout; }
  // With a Kafka source, each partition has a sink of its own on the same indexes.
  bool shared() const { return !config_.part.empty(); }

  const State& Stored() {
    if (!loaded_) Load();
    committer_.Drain();
    return committer_.stored();
  }

  // With no index yet, a write is left to the build, which reads its rows later.
  void Stage(std::string_view key, std::string_view id, std::string_view document) {
    const auto target = layout().targets.find(IndexOfKey(key));
    const auto bound = bound_.find(IndexOfKey(key));
    if (target == layout().targets.end() || bound == bound_.end()) return;
    for (const Generation* generation : {&target->second.live, &target->second.next}) {
      // In an index with other `_id`s, it would be a second document for the row.
      if (generation->ids != bound->second.ids) continue;
      committer_.writes().Add({generation->index, id, document, key});
    }
  }

  const Config& config_;
  Client client_;
  Generations generations_;
  Committer committer_;
  bool loaded_ = false;
  std::map<std::string, Bound, std::less<>> bound_;  // The plan's views, by index.
  LinkEdits link_edits_;
  DocumentMaker maker_;
  std::string id_;
};

}  // namespace

std::unique_ptr<Sink> OpenSink(const Config& config) {
  return std::make_unique<SearchSink>(config);
}

}  // namespace freshet::search
