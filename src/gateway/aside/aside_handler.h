#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "gateway/aside/context.h"
#include "gateway/aside/lookup.h"
#include "gateway/aside/stores.h"

namespace freshet::gateway::aside {

// Takes the commands on keys of `invalidate` rules: keys that applications fill themselves, and
// that the pipeline removes when their rows change. docs/cache-aside.md gives the rules.
// It comes before the other handlers.
class AsideHandler final : public Handler {
 public:
  static constexpr size_t kMaxBatchKeys = 10'000;

  AsideHandler(Worker& worker, ReadServices& reads, Services& services);

  std::vector<OwnCommand> Commands() override;
  bool Concerns(const Command& command) override;
  bool Take(Request& request) override;
  void EndTurn() override { context_.finder().EndTurn(); }

 private:
  using Args = std::span<const std::string_view>;

  // Sets `ruled_` to the command's keys. False if no rule matches any.
  bool Classify(const Command& command);
  // The same for the keys of a FRESHET.* command. False, with it finished, if one is unfit.
  bool Admit(Request& request, Args keys);
  void Look(Request& request, const Lookup::Form& form, Args keys);
  bool TakeSet(Request& request);
  void Fetch(Request& request);
  void Fill(Request& request);

  Context context_;
  Lookups lookups_{context_};
  Stores stores_{context_};
  const bool has_rules_;
  const Freshness* freshness_ = nullptr;  // That of `ruled_`, for as long as the command at hand.
  std::vector<RuledKey> ruled_;
};

}  // namespace freshet::gateway::aside
