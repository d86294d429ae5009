#include "gateway/reads/staging.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "core/text.h"
#include "redis/resp.h"
#include "sinks/sink.h"

namespace freshet::gateway {
namespace {

constexpr std::chrono::seconds kStagingPatience{3};
constexpr std::chrono::milliseconds kStagingRetry{20};
// A key with less than this left to live might be gone before the request runs.
constexpr std::chrono::milliseconds kLeastLife{50};

constexpr std::string_view kRanOnDoubtedSet =
    "-ERR the command has run, but Redis may just have lost a mapped set that it read; make its "
    "result again\r\n";

constexpr std::string_view kSetDeletedInBlock =
    "-EXECABORT Transaction discarded: it deletes a mapped set; send that command outside "
    "MULTI\r\n";

constexpr auto kExpiryCommands = std::to_array<std::string_view>(
    {"expire", "pexpire", "expireat", "pexpireat", "persist", "getex"});

std::string CommandOn(std::string_view name, const std::set<std::string_view>& keys) {
  std::string command;
  resp::AppendHead(command, '*', std::ssize(keys) + 1);
  resp::AppendBulk(command, name);
  for (const std::string_view key : keys) resp::AppendBulk(command, key);
  return command;
}

bool NeedsRow(Use use) { return use == Use::kRead || use == Use::kExpire; }

std::string WriteRefusal(const Target& target, bool in_block) {
  const std::string_view code = in_block ? "EXECABORT Transaction discarded:" : "ERR";
  const std::string key = Printable(target.key.substr(0, 128));
  if (target.query != nullptr) {
    return fmt::format("{} '{}' is the result of a query, and cannot be written", code, key);
  }
  if (target.is_set() || target.view->is_document()) {
    return fmt::format("{} '{}' is made from rows of the table {}; change them with SQL", code, key,
                       target.view->schema->name);
  }
  if (target.view->entry.write == WriteMode::kNone) {
    return fmt::format(
        "{} '{}' mirrors a row of the table {}; change it with SQL, or add `write: through` or "
        "`write: behind` to its entry",
        code, key, target.view->schema->name);
  }
  return fmt::format("{} '{}' is a row of the table {}, which this {} cannot write; use {}", code,
                     key, target.view->schema->name, in_block ? "transaction" : "command",
                     target.view->entry.shape == Shape::kHash ? "HSET, HDEL or HINCRBY" : "SET");
}

}  // namespace

Use UseOf(const Command& command, const KeyArg& key) {
  if (!key.written || command.info->reads_only) return Use::kRead;
  if (command.is("del") || command.is("unlink")) return Use::kDelete;
  const bool expiry = std::ranges::count(kExpiryCommands, command.info->name) > 0;
  return expiry ? Use::kExpire : Use::kWrite;
}

Staging::Staging(Finder& finder, Upkeep& upkeep, Reads& reads, Overlay* overlay, Request& request)
    : finder_(finder), upkeep_(upkeep), reads_(reads), overlay_(overlay), request_(request) {
  for (const StoredCommand& command : request.block()) commands_.push_back(&*command);
  if (commands_.empty()) commands_.push_back(&request.command());
}

void Staging::Start() {
  deadline_ = finder_.worker().now() + kStagingPatience;
  Check();
}

void Staging::Classify() {
  freshness_ = finder_.freshness();
  items_.clear();
  for (const Command* command : commands_) {
    if (!finder_.InMappedDatabase(*command)) continue;
    for (const KeyArg& key : command->keys) {
      Target target = finder_.Classify(*freshness_, command->args[key.index]);
      if (target.mapped()) items_.push_back({command, std::move(target), UseOf(*command, key)});
    }
  }
}

std::string Staging::Refusal() const {
  for (const Command* command : commands_) {
    const std::string& database = finder_.services().config().redis.database;
    if (command->is("swapdb") &&
        std::ranges::count(command->args, database.empty() ? "0" : database) > 0) {
      return "-ERR Freshet fills this database, so it cannot be swapped\r\n";
    }
  }
  for (const Item& item : items_) {
    const Target& target = item.target;
    const Use use = item.use;
    const bool eventual = finder_.LevelOf(request_.session(), target) == Consistency::kEventual;
    if (target.dormant && (use != Use::kRead || !eventual)) return std::string(kDormantError);
    if (target.too_long()) return "-ERR a mapped key is limited to 16 KB\r\n";
    if (item.deletes_set() && !request_.block().empty()) return std::string(kSetDeletedInBlock);
    if (use == Use::kWrite || (use == Use::kExpire && target.is_set()))
      return ErrorReply(WriteRefusal(target, !request_.block().empty()));
  }
  return {};
}

void Staging::Check() {
  Classify();
  const std::string refusal = Refusal();
  if (refusal == kDormantError && !std::exchange(awaited_plan_, true)) {
    // The catalog may be about to be read, as at start-up.
    finder_.barriers().AwaitUntil(SyncDepth::kCatalog, deadline_,
                                  [self = shared_from_this()](bool) { self->Check(); });
    return;
  }
  Consistency level = Consistency::kEventual;
  bool needs_rows = false;
  for (const Item& item : items_) {
    if (!NeedsRow(item.use) || item.target.dormant) continue;
    needs_rows |= item.use == Use::kRead || !freshness_->bypassed;
    // What Redis holds may expire however old it is.
    if (item.use == Use::kRead)
      level = std::min(level, finder_.LevelOf(request_.session(), item.target));
  }
  demand_ = finder_.DemandFor(level);
  if (refusal.empty() && !needs_rows) {
    Run();
    return;
  }
  // A client that may not use the keys causes no query, and learns nothing of their tables.
  refusal_ = refusal;
  Gather(refusal.empty() ? &Staging::FlushOverlay : &Staging::Refuse);
  for (const Command* command : commands_) {
    if (command->keys.empty()) continue;
    Expect();
    request_.Authorize(
        *command, [self = shared_from_this()](std::string_view denial) { self->Arrive(denial); });
  }
  Arrive();
}

void Staging::FlushOverlay() {
  const auto overlaid = [this](const Item& item) {
    return item.use == Use::kRead && reads_.Overlaid({&item.target, 1}, demand_.level);
  };
  if (std::ranges::none_of(items_, overlaid)) {
    AwaitFreshness();
    return;
  }
  Gather(&Staging::AwaitFreshness);
  overlay_->Flush([self = shared_from_this()](std::string_view error) {
    self->demand_ = {Consistency::kStrong, Clock::now()};
    self->Arrive(error);
  });
}

bool Staging::Fresh() const {
  return std::ranges::all_of(items_, [this](const Item& item) {
    return !NeedsRow(item.use) || finder_.MayUseRedis(*freshness_, item.target, demand_);
  });
}

void Staging::AwaitFreshness() {
  if (Fresh()) {
    Probe();
    return;
  }
  const bool behind = demand_.level != Consistency::kStrong ||
                      freshness_->as_of < finder_.DemandFor(Consistency::kBounded).as_of;
  if (!finder_.worker().redis_reachable() || freshness_->bypassed || (behind && Answerable())) {
    GiveUp();
    return;
  }
  finder_.barriers().AwaitUntil(SyncDepth::kCatalog, deadline_, [self = shared_from_this()](bool) {
    self->Classify();
    if (const std::string refusal = self->Refusal(); !refusal.empty()) {
      self->Fail(refusal);
    } else if (self->Fresh()) {
      self->Probe();
    } else {
      self->GiveUp();
    }
  });
}

void Staging::Probe() {
  ++probes_;
  missing_.clear();
  finder_.stamps().Ask();
  if (probes_ == 1) sequence_ = finder_.stamps().Sequence(*freshness_);
  Gather(&Staging::LoadMissing);
  std::string command;
  for (Item& item : items_) {
    if (!NeedsRow(item.use) || item.absent || item.target.dormant) continue;
    Expect();
    command.clear();
    resp::AppendCommand(command, {"PTTL", item.target.key});
    finder_.worker().SendRead(command, [self = shared_from_this(), &item](std::string_view reply) {
      const int64_t left = IsError(reply) ? -2 : resp::Cursor(reply).Next().number;
      const int64_t least = self->probes_ == 1 ? kLeastLife.count() : 0;
      // An absent set is an empty one. It is asked for only so that the stamp has come.
      if (left != -1 && left < least && !item.target.is_set()) self->missing_.push_back(&item);
      self->Arrive();
    });
  }
  Arrive();
}

void Staging::LoadMissing() {
  const bool vouched = std::ranges::all_of(items_, [this](const Item& item) {
    return !NeedsRow(item.use) || finder_.Vouched(*freshness_, item.target, demand_);
  });
  if (vouched && missing_.empty()) {
    Run();
    return;
  }
  if (!vouched || finder_.worker().now() >= deadline_ || !finder_.worker().redis_reachable()) {
    GiveUp();
    return;
  }
  Gather(&Staging::AwaitStored);
  for (Item* item : missing_) {
    Expect();
    finder_.Load(*freshness_, item->target, demand_, Finder::Store::kYes,
                 [self = shared_from_this(), item](const Loaded& loaded) {
                   // With the database down, an eventual read takes what Redis has.
                   const bool lenient = self->demand_.level == Consistency::kEventual &&
                                        item->target.view != nullptr &&
                                        item->target.view->complete();
                   item->absent = !loaded.value || !loaded.value->exists();
                   self->Arrive(lenient ? "" : loaded.error);
                 });
  }
  Arrive();
}

// The pipeline stores the rows after a barrier, or drops one that has changed meanwhile.
void Staging::AwaitStored() {
  if (std::ranges::all_of(missing_, &Item::absent)) {
    Run();
    return;
  }
  finder_.barriers().AwaitUntil(SyncDepth::kLog, deadline_, [self = shared_from_this()](bool) {
    // The rows may land just after the barrier, or be evicted soon after they land: try both.
    const std::chrono::milliseconds pause(self->probes_ % 2 == 1 ? 0 : self->probes_ / 2);
    self->finder_.worker().After(pause, [self] { self->Probe(); });
  });
}

void Staging::Run() {
  Gather(&Staging::Send);
  for (const Item& item : items_) {
    const View* view = item.target.view;
    if (item.use == Use::kRead || view == nullptr || view->is_set() || !view->complete()) continue;
    if (!finder_.worker().redis_reachable()) break;
    Expect();
    std::string command;
    resp::AppendCommand(command, {"SADD", EvictionNotesKey(finder_.services().config()),
                                  RandomToken().append(item.target.key)});
    // A Redis that is too full for the note must still let the client free memory.
    finder_.worker().Send(command,
                          [self = shared_from_this()](std::string_view) { self->Arrive(); });
  }
  Arrive();
}

void Staging::Send() {
  for (const Item& item : items_) {
    if (item.use == Use::kDelete) upkeep_.BeforeDelete(item.target);
    if (item.use == Use::kRead) upkeep_.NoteRead(item.target);
    if (item.absent && request_.session().tracking) upkeep_.NoteTracked(item.target, sequence_);
  }
  evicted_ = sets_doubted_ = false;
  Gather(&Staging::Conclude);
  if (std::ranges::any_of(items_, &Item::deletes_set)) {
    request_.Authorize(request_.command(), [self = shared_from_this()](std::string_view denial) {
      denial.empty() ? self->CountSets() : self->Arrive(denial);
    });
    return;
  }
  request_.Forward([self = shared_from_this()](std::string_view reply) {
    self->reply_ = reply;
    self->CheckPresence(false);
    self->CheckSets();
    self->Arrive();
  });
  CheckPresence(true);
}

// A set that is gone reads as empty, and other readers could not know. So DEL leaves it, to be
// rebuilt where it is, and only counts it.
void Staging::CountSets() {
  std::set<std::string_view> sets;
  for (const Item& item : items_) {
    if (item.deletes_set()) sets.insert(item.target.key);
  }
  finder_.worker().SendRead(
      CommandOn("EXISTS", sets), [self = shared_from_this()](std::string_view reply) {
        IsError(reply) ? self->Arrive(reply)
                       : self->DeleteAllButSets(resp::Cursor(reply).Next().number);
      });
}

void Staging::DeleteAllButSets(int64_t sets) {
  const auto done = [self = shared_from_this(), sets](std::string_view reply) {
    if (IsError(reply)) {
      self->reply_ = reply;
    } else {
      resp::AppendHead(self->reply_, ':', sets + resp::Cursor(reply).Next().number);
    }
    self->Arrive();
  };
  const Command& command = request_.command();
  std::set<std::string_view> others(command.args.begin() + 1, command.args.end());
  for (const Item& item : items_) {
    if (item.deletes_set()) others.erase(item.target.key);
  }
  if (others.empty()) {
    done(":0\r\n");
  } else {
    request_.Follow({.wire = CommandOn(command.args[0], others)}, done);
  }
}

// A key can be evicted after the probe, and the request then takes its row for absent. So each key
// is asked for again: straight behind the request if the client may do that, else after its reply.
void Staging::CheckPresence(bool as_client) {
  for (Item& item : items_) {
    if (item.use != Use::kRead || item.absent || item.target.dormant || item.target.is_set())
      continue;
    if (!as_client && item.followed) continue;
    const StoredCommand exists = finder_.worker().MakeCommand({"EXISTS", item.target.key});
    item.followed = as_client && request_.Permitted(*exists);
    if (as_client && !item.followed) continue;
    Expect();
    const auto done = [self = shared_from_this()](std::string_view reply) {
      self->evicted_ |= reply != ":1\r\n";
      self->Arrive();
    };
    as_client ? request_.Follow(*exists, done) : finder_.worker().SendRead(exists->wire, done);
  }
}

// An absent set reads as an empty one, so only a later stamp shows that no flush came first.
void Staging::CheckSets() {
  const auto reads_set = [](const Item& item) {
    return item.use == Use::kRead && item.target.is_set();
  };
  if (demand_.level == Consistency::kEventual || std::ranges::none_of(items_, reads_set)) return;
  Expect();
  finder_.stamps().Await(finder_.stamps().Ask(), [self = shared_from_this()] {
    self->sets_doubted_ = !self->finder_.stamps().Vouch(*self->freshness_);
    self->evicted_ |= self->sets_doubted_;
    self->Arrive();
  });
}

void Staging::Conclude() {
  if (!IsError(reply_) || reply_ == kOutcomeUnknown) Restore();
  resp::Cursor elements(reply_);
  const resp::Token head = elements.Next();
  const bool block = !request_.block().empty();
  if ((reply_ == kNotSent || reply_ == kCrossSlotBlock) && Answerable()) {
    AnswerReads();
  } else if (!evicted_ || IsUnavailable(reply_) || (block && head.number <= 0)) {
    request_.Finish(reply_);
  } else if (block) {
    // It has run, and cannot run again.
    while (!elements.done()) replies_.emplace_back(elements.NextElement());
    AnswerReads();
  } else if (sets_doubted_ && commands_[0]->info->writes) {
    Fail(kRanOnDoubtedSet);  // It may have run on the right sets, and must not count twice.
  } else if (Answerable() || finder_.worker().now() >= deadline_) {
    GiveUp();
  } else {
    Probe();
  }
}

void Staging::Restore() {
  for (const Item& item : items_) {
    if (item.use == Use::kDelete) upkeep_.AfterDelete(item.target);
    if (item.use == Use::kExpire && !item.absent) upkeep_.AfterExpire(item.target);
  }
  const auto flushes = [this](const Command* command) {
    return command->is("flushall") ||
           (command->is("flushdb") && finder_.InMappedDatabase(*command));
  };
  if (std::ranges::any_of(commands_, flushes)) upkeep_.AfterFlush();
}

// Whether it is nothing but reads of mapped keys that have an Answer, which is what many clients
// send as a block when they are asked for a pipeline.
bool Staging::Answerable() const {
  size_t keys = 0;
  for (const Command* command : commands_) {
    if (command->keys.empty() || FindAnswer(*command) == nullptr) return false;
    keys += command->keys.size();
  }
  const Session& session = request_.session();
  return keys == items_.size() && !session.watching && !session.tracking &&
         std::ranges::none_of(
             items_, [](const Item& item) { return item.target.dormant || item.target.is_set(); });
}

// Answers the commands that read mapped keys, in place of what Redis has said or would say.
void Staging::AnswerReads() {
  replies_.resize(commands_.size());
  Gather(&Staging::SendAnswers);
  auto item = items_.begin();
  for (size_t i = 0; i < commands_.size(); ++i) {
    const Command& command = *commands_[i];
    std::vector<Target> targets;
    bool reads = false;
    for (; item != items_.end() && item->command == &command; ++item) {
      targets.push_back(item->target);
      reads |= item->use == Use::kRead;
    }
    if (!reads) continue;
    if (FindAnswer(command) == nullptr || targets.size() < command.keys.size() ||
        std::ranges::any_of(targets, &Target::dormant) ||
        std::ranges::any_of(targets, &Target::is_set)) {
      replies_[i] = kNotStaged;
      continue;
    }
    Expect();
    reads_.New().Start(request_, command, *FindAnswer(command), freshness_, targets, demand_,
                       [self = shared_from_this(), i](std::string_view reply) {
                         self->replies_[i] = reply;
                         self->Arrive();
                       });
  }
  Arrive();
}

void Staging::SendAnswers() {
  std::string reply;
  if (!request_.block().empty()) {
    resp::AppendHead(reply, '*', static_cast<int64_t>(replies_.size()));
  }
  for (const std::string& each : replies_) reply.append(each);
  request_.Finish(reply);
}

void Staging::GiveUp() {
  Worker& worker = finder_.worker();
  // A rebuild takes a while, and so does the pipeline's fresh start when an anchor moves or a
  // primary or the schema changes. The database cannot stand in for a set or a script meanwhile.
  const bool patient = worker.nodes().cluster() || worker.redis_reachable();
  if (Answerable()) {
    AnswerReads();
  } else if (patient && !freshness_->bypassed && worker.now() < deadline_) {
    worker.After(kStagingRetry, [self = shared_from_this()] { self->Check(); });
  } else {
    Fail(worker.redis_reachable() ? kNotStaged : kNotSent);
  }
}

void Staging::Gather(Step next) {
  next_ = next;
  awaited_ = 1;
}

void Staging::Arrive(std::string_view error) {
  if (error_.empty()) error_ = error;
  if (--awaited_ > 0) return;
  if (error_.empty()) {
    (this->*next_)();
  } else {
    Fail(error_);
  }
}

}  // namespace freshet::gateway
