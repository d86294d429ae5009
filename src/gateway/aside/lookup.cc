#include "gateway/aside/lookup.h"

#include <algorithm>
#include <utility>

#include "redis/resp.h"

namespace freshet::gateway::aside {
namespace {

// A caller that has waited this much longer than one lease loads for itself.
constexpr std::chrono::seconds kMaxExtraWait{20};
constexpr size_t kKeptBytes = 4096;
constexpr size_t kKeptItems = 16;

void AppendAnswer(bool leased, std::string_view status, std::string_view text, std::string& out) {
  if (leased) {
    resp::AppendHead(out, '*', status == "empty" ? 1 : 2);
    resp::AppendBulk(out, status);
  }
  if (status != "empty") resp::AppendBulk(out, text);
}

}  // namespace

Lookup& Lookups::New() {
  if (spare_.empty()) return all_.emplace_back(*this);
  Lookup& lookup = *spare_.back();
  spare_.pop_back();
  return lookup;
}

bool Lookups::AnswerNear(Request& request, const Lookup::Form& form, const Freshness& freshness,
                         const RuledKey& key, const Demand& demand) {
  if (demand.level == Consistency::kStrong || request.session().tracking) return false;
  const Value* value = near_.Find(key);
  if (value == nullptr || !context_.MayRead(freshness, key, demand) ||
      !context_.MayGet(request, key.key)) {
    return false;
  }
  scratch_.assign(form.leased ? "*2\r\n$3\r\nhit\r\n" : "").append(value->wire());
  request.Finish(scratch_);
  return true;
}

Lookup::Lookup(Lookups& owner) : owner_(owner), context_(owner.context_) {}

void Lookup::Start(Request& request, const Form& form, std::span<const std::string_view> keys,
                   const Demand& demand) {
  request_ = &request;
  form_ = form;
  demand_ = demand;
  arrived_ = Clock::now();
  keys_.assign(keys.begin(), keys.end());
  items_.resize(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) items_[i].ruled.key = keys[i];
  if (form.leased || !request.session().tracking) {
    Authorize();
    return;
  }
  // Redis must see what a tracking client reads.
  request.ForwardRead([this](std::string_view) { Authorize(); });
}

void Lookup::Authorize() {
  const auto done = [this](std::string_view refusal) { OnAuthorized(refusal); };
  if (!form_.leased) {
    request_->Authorize(request_->command(), done);
  } else if (std::ranges::all_of(keys_,
                                 [&](auto key) { return context_.MayGet(*request_, key); })) {
    done({});
  } else {
    Context::Authorize(context_.worker(), *request_, Context::Access::kGet, keys_, done);
  }
}

void Lookup::OnAuthorized(std::string_view refusal) {
  if (refusal.empty()) {
    context_.AwaitFreshness(demand_, [this] { Read(); });
  } else {
    Finish(refusal);
  }
}

bool Lookup::FindOpen() {
  open_.clear();
  keys_.clear();
  for (Item& item : items_) {
    if (!item.reply.empty()) continue;
    open_.push_back(&item);
    keys_.push_back(item.ruled.key);
  }
  if (!open_.empty()) return true;
  Conclude();
  return false;
}

void Lookup::Read() {
  freshness_ = context_.finder().freshness();
  use_redis_ = true;
  for (Item& item : items_) {
    item.ruled = context_.Classify(*freshness_, item.ruled.key);
    const bool readable = context_.MayRead(*freshness_, item.ruled, demand_);
    use_redis_ &= readable;
    const Value* near = readable && item.reply.empty() ? owner_.near_.Find(item.ruled) : nullptr;
    if (near != nullptr && !request_->session().tracking) SetReply(item, "hit", near->text());
  }
  if (!FindOpen()) return;
  if (!use_redis_) {
    Miss();
    return;
  }
  context_.finder().stamps().Ask();
  std::string& command = owner_.scratch_;
  for (Item* item : owner_.near_.enabled() ? open_ : std::span<Item*>()) {
    item->reading = owner_.near_.Begin(item->ruled.key);
    command.clear();
    resp::AppendCommand(command, {"PTTL", item->ruled.key});
    // It is answered, or fails, before the read after it.
    context_.worker().SendRead(
        command, [item](std::string_view reply) { NearCache::Limit(item->reading, reply); });
  }
  command.clear();
  resp::AppendHead(command, '*', static_cast<int64_t>(keys_.size()) + 1);
  resp::AppendBulk(command, form_.batched ? "MGET" : "GET");
  for (const std::string_view key : keys_) resp::AppendBulk(command, key);
  context_.worker().SendRead(command, [this](std::string_view reply) { OnRead(reply); });
}

bool Lookup::Vouched() const {
  return std::ranges::all_of(open_, [this](const Item* item) {
    return context_.Vouched(*freshness_, item->ruled, demand_);
  });
}

void Lookup::OnRead(std::string_view reply) {
  use_redis_ = !IsUnavailable(reply) && Vouched();
  if (use_redis_ && IsError(reply)) {
    Finish(reply);
    return;
  }
  resp::Cursor values(reply);
  if (form_.batched) values.Next();
  for (Item* item : use_redis_ ? open_ : std::span<Item*>()) {
    const resp::Token value = values.Next();
    if (value.is_null()) continue;
    SetReply(*item, "hit", value.text);
    owner_.near_.Keep(*freshness_, item->ruled, item->reading, value.text);
  }
  if (FindOpen()) Miss();
}

void Lookup::Miss() {
  if (!form_.leased) {
    Count();
    return;
  }
  // A client that may only read must not keep others waiting.
  Context::Authorize(context_.worker(), *request_, Context::Access::kSet, keys_,
                     [this](std::string_view refusal) {
                       may_fill_ = refusal.empty();
                       use_redis_ ? Claim() : ClaimLocally();
                     });
}

void Lookup::Count() {
  if (!use_redis_) {
    OnCounted(kNotSent);
    return;
  }
  context_.finder().stamps().Ask();
  context_.scripts().Count(keys_, [this](std::string_view reply) { OnCounted(reply); });
}

void Lookup::OnCounted(std::string_view reply) {
  context_.Complain(reply);
  context_.NoteMisses(keys_, reply);
  resp::Cursor answers(reply);
  answers.Next();
  for (Item* item : open_) {
    const bool hit = answers.Next().text == "hit";
    const std::string_view text = answers.Next().text;
    if (hit && Vouched()) {
      SetReply(*item, "hit", text);
      continue;
    }
    if (hit) context_.services().ledger().NoteUncounted(item->ruled.key, 1, Clock::now());
    item->reply = request_->session().protocol == 3 ? "_\r\n" : "$-1\r\n";
  }
  Conclude();
}

bool Lookup::MayLoadForOthers() const { return may_fill_ && !request_->abandoned(); }

void Lookup::Claim() {
  const bool ready =
      std::ranges::all_of(open_, [](const Item* item) { return item->ruled.ready(); });
  const ClaimOptions options{.hold = form_.hold,
                             .take_leases = ready && MayLoadForOthers(),
                             .accept_stale = demand_.level == Consistency::kEventual};
  use_redis_ = ready;
  context_.finder().stamps().Ask();
  context_.scripts().Claim(keys_, options, [this](std::string_view reply) { OnClaimed(reply); });
}

void Lookup::OnClaimed(std::string_view reply) {
  if (reply.starts_with("-WRONGTYPE")) {
    Finish("-WRONGTYPE Operation against a key holding the wrong kind of value\r\n");
    return;
  }
  context_.Complain(reply);
  resp::Cursor answers(reply);
  if (answers.Next().type != '*' || !Vouched()) {
    ClaimLocally();
    return;
  }
  const Clock::time_point now = Clock::now();
  for (Item* item : open_) {
    const std::string_view status = answers.Next().text;
    const resp::Token detail = answers.Next();
    if (status == "wait") {
      const std::string_view lease = answers.Next().text;
      Wait(static_cast<size_t>(detail.number), lease,
           now + std::chrono::milliseconds(answers.Next().number));
      return;
    }
    if (status != "lease") {
      SetReply(*item, status, detail.text);
    } else if (use_redis_) {
      SetLease(*item, detail.text, now);
    }
  }
  if (FindOpen()) ClaimLocally();
}

void Lookup::ClaimLocally() {
  const Clock::time_point now = Clock::now();
  if (MayLoadForOthers()) {
    if (const auto obstacle = context_.services().local_leases().Take(keys_, now, form_.hold)) {
      Wait(obstacle->index, {}, obstacle->until);
      return;
    }
  }
  for (Item* item : open_) SetLease(*item, kVoidLease, now);
  Conclude();
}

void Lookup::Wait(size_t open_index, std::string_view lease, Clock::time_point until) {
  const Clock::time_point deadline = arrived_ + form_.hold + kMaxExtraWait;
  if (context_.worker().now() >= deadline || request_->abandoned()) {
    for (Item* item : open_) SetLease(*item, kVoidLease, Clock::now());
    Conclude();
    return;
  }
  Item* item = open_[open_index];
  const auto woken = [this, item](const LoadResult* result) {
    // A load that began after this call did is fresh enough for it, whether or not it was stored.
    // So callers are served even while a key changes faster than it can be loaded.
    if (result != nullptr && result->value && result->began >= arrived_) {
      SetReply(*item, result->value->exists() ? "hit" : "empty", result->value->text());
    }
    Read();
  };
  context_.room().Wait(item->ruled.key, lease, std::min(until, deadline), woken);
}

void Lookup::SetReply(Item& item, std::string_view status, std::string_view text) const {
  AppendAnswer(form_.leased, status, text, item.reply);
}

void Lookup::SetLease(Item& item, std::string_view lease, Clock::time_point began) const {
  SetReply(item, "lease", context_.services().MakeToken(lease, began));
}

void Lookup::Conclude() {
  if (!form_.batched) {
    Finish(items_[0].reply);
    return;
  }
  std::string reply;
  resp::AppendHead(reply, '*', static_cast<int64_t>(items_.size()));
  for (const Item& item : items_) reply.append(item.reply);
  Finish(reply);
}

void Lookup::Finish(std::string_view reply) {
  request_->Finish(reply);
  freshness_ = nullptr;
  if (items_.size() > kKeptItems) {
    items_ = std::vector<Item>();
    open_ = std::vector<Item*>();
    keys_ = std::vector<std::string_view>();
  }
  for (Item& item : items_) {
    item.reply.clear();
    if (item.reply.capacity() > kKeptBytes) item.reply.shrink_to_fit();
  }
  owner_.spare_.push_back(this);
}

}  // namespace freshet::gateway::aside
