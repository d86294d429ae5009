#include "gateway/aside/scripts.h"

#include <map>
#include <utility>
#include <vector>

#include "core/text.h"
#include "redis/resp.h"

// Scripts go out whole each time. EVALSHA would need a retry after NOSCRIPT, which would put a
// client's commands out of order.
namespace freshet::gateway::aside {
namespace {

constexpr std::string_view kGeneration = "local generation = redis.call('HGET', KEYS[1], 'leases')";
// The anchor is in another slot, so it cannot be declared. It is absent if the key has moved.
constexpr std::string_view kNodeGeneration = R"(
local generation = redis.pcall('HGET', ARGV[#ARGV], 'leases')
if type(generation) ~= 'string' then generation = false end)";

constexpr std::string_view kPrelude = R"(
local call = redis.call
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local out = {}
local function add(a, b) out[#out + 1] = a out[#out + 1] = b end
local function stale(key) return ARGV[1] .. (generation or '') .. ':' .. key end
)";

// A lease key holds `<generation> <id> <time of takeover>`, with the id `-` for an absence.
// A takeover keeps the id: nothing has changed, so a loader that was only slow may still fill.
constexpr std::string_view kClaim = R"(
if not generation then return false end
local wanted = {}
for i = 2, #KEYS, 2 do
  local value = call('GET', KEYS[i])
  local lease = not value and call('GET', KEYS[i + 1]) or ''
  local made, id, due = lease:match('^(%S+) (%S+) (%d+)$')
  if made ~= generation then id, due = ARGV[2], 0 end
  if value then add('hit', value)
  elseif id == '-' then add('empty', '')
  elseif tonumber(due) > now then
    value = ARGV[5] == '1' and redis.pcall('GET', stale(KEYS[i]))
    if type(value) ~= 'string' then return {'wait', i / 2 - 1, lease, due - now} end
    add('stale', value)
  elseif ARGV[2] == '0' then add('lease', '0')
  else wanted[KEYS[i + 1]] = id add('lease', id) end
end
for name, id in pairs(wanted) do
  call('SET', name, string.format('%s %s %d', generation, id, now + ARGV[3]), 'PX', ARGV[4])
end
return out
)";

constexpr std::string_view kFill = R"(
for i = 2, #KEYS, 2 do
  local id, kind, value, ttl = unpack(ARGV, 2 * i - 2, 2 * i + 1)
  local made, held = (call('GET', KEYS[i + 1]) or ''):match('^(%S+) (%x+) ')
  local valid = made == generation and held == id
  if valid and kind == 'release' then call('SET', KEYS[i + 1], made .. ' ' .. id .. ' 0', 'KEEPTTL')
  elseif valid then
    if kind == 'empty' then call('SET', KEYS[i + 1], made .. ' - 0', 'PX', ttl)
    elseif ttl == '0' then call('SET', KEYS[i], value)
    else call('SET', KEYS[i], value, 'PX', ttl) end
    call('DEL', stale(KEYS[i]), kind == 'empty' and KEYS[i] or KEYS[i + 1])
  end
  out[#out + 1] = valid and 1 or 0
end
return out
)";

// A count has `n` loads under way, the last of which began at `last`. When the key changes, all of
// them become `void`, and `since` keeps when the last of those began. `votes` SETs in a row have
// brought the value with the hash `digest` since then.
constexpr std::string_view kCounts = R"(
local timeout, memory = tonumber(ARGV[3]), tonumber(ARGV[4])
local function void(c) c.void, c.since, c.votes = c.n, c.last, 0 end
local function open(i)
  local packed = call('GET', KEYS[i + 1])
  local c = packed and cmsgpack.unpack(packed) or {id = ARGV[2], n = 0, void = 0}
  if c.n > 0 and call('GET', KEYS[i + 2]) ~= (generation or '') then void(c) end
  return c
end
local function save(i, c)
  call('SET', KEYS[i + 1], cmsgpack.pack(c), 'PX', c.n > 0 and memory or timeout)
  if c.n > 0 then call('SET', KEYS[i + 2], generation or '', 'PX', memory)
  else call('DEL', KEYS[i + 2]) end
end
)";

constexpr std::string_view kCount = R"(
for i = 2, #KEYS, 3 do
  local value = redis.pcall('GET', KEYS[i])
  if value then
    if type(value) == 'string' then add('hit', value) else add('other', '') end
  else
    local c = open(i)
    c.n, c.last = c.n + 1, now
    save(i, c)
    add('miss', c.id)
  end
end
return out
)";

// A SET does not say which miss it answers. But of more SETs than there are void loads, one is not
// void, so a value that they all bring is right. That lets a hot key, whose loads never drain, be
// cached again at once. Void loads that have timed out still count as one.
constexpr std::string_view kSet = R"(
local function trusted(c, value)
  if c.void == 0 or now >= c.since + memory then return true end
  local digest = redis.sha1hex(value)
  c.votes, c.digest = digest == c.digest and c.votes + 1 or 1, digest
  return c.votes > (now < c.since + timeout and c.void or 1)
end
for i = 2, #KEYS, 4 do
  local mode, allowed, value, unit, ttl, id, counted, unknown = unpack(ARGV, 2 * i + 1, 2 * i + 8)
  local c = open(i)
  local lost = c.id ~= id and tonumber(counted) or 0
  if lost + unknown > 0 then
    c.n, c.last = c.n + lost + unknown, now
    void(c)
  end
  local found = mode == 'nx' and call('EXISTS', KEYS[i]) or 0
  if c.n > 0 then
    local keep = trusted(c, value) and generation and allowed == '1'
    c.n = c.n - 1
    if c.n == 0 then c.void = 0 end
    save(i, c)
    if mode == 'written' then
      if not keep then call('DEL', KEYS[i]) end
    elseif keep and found == 0 then
      if unit == '' then call('SET', KEYS[i], value) else call('SET', KEYS[i], value, unit, ttl) end
    end
  elseif found == 0 then call('DEL', KEYS[i], KEYS[i + 3]) end
  add(found, lost > 0 and 1 or 0)
end
return out
)";

constexpr std::string_view kForget = R"(
for i = 2, #KEYS, 3 do call('DEL', stale(KEYS[i]), KEYS[i + 1], KEYS[i + 2]) end
return out
)";

std::string Milliseconds(std::chrono::milliseconds time) { return std::to_string(time.count()); }
std::string_view Flag(bool set) { return set ? "1" : "0"; }

std::string_view NameOf(LeasedFill::Kind kind) {
  if (kind == LeasedFill::Kind::kValue) return "value";
  return kind == LeasedFill::Kind::kEmpty ? "empty" : "release";
}

std::string_view NameOf(PlainWrite::Mode mode) {
  if (mode == PlainWrite::Mode::kAlways) return "set";
  return mode == PlainWrite::Mode::kIfAbsent ? "nx" : "written";
}

}  // namespace

class Scripts::Eval {
 public:
  // `last_argument` is left out if it is empty.
  Eval(std::string script, std::string last_argument)
      : script_(std::move(script)), last_argument_(std::move(last_argument)) {}

  void Keys(std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) resp::AppendBulk(keys_, key);
    key_count_ += keys.size();
  }

  void Args(std::initializer_list<std::string_view> args) {
    for (const std::string_view arg : args) resp::AppendBulk(args_, arg);
    arg_count_ += args.size();
  }

  std::string Encode() {
    if (!last_argument_.empty()) Args({last_argument_});
    std::string wire;
    resp::AppendHead(wire, '*', static_cast<int64_t>(3 + key_count_ + arg_count_));
    resp::AppendBulk(wire, "EVAL");
    resp::AppendBulk(wire, script_);
    resp::AppendBulk(wire, std::to_string(key_count_));
    wire.append(keys_).append(args_);
    return wire;
  }

 private:
  std::string script_;
  std::string last_argument_;
  std::string keys_;
  std::string args_;
  size_t key_count_ = 0;
  size_t arg_count_ = 0;
};

// Its first key is the checkpoint, or on a Cluster only holds that place, and its first argument is
// the stale copies' prefix.
Scripts::Eval Scripts::Begin(std::string_view first_key,
                             std::initializer_list<std::string_view> parts) const {
  const bool cluster = worker_.nodes().cluster();
  std::string script(cluster ? kNodeGeneration : kGeneration);
  script.append(kPrelude);
  for (const std::string_view part : parts) script.append(part);
  Eval eval(std::move(script), cluster ? stamps_.AnchorFor(first_key) : "");
  eval.Keys({cluster ? std::string(first_key) : names_.Checkpoint()});
  eval.Args({names_.StalePrefix(first_key)});
  return eval;
}

Scripts::Eval Scripts::BeginOnCounts(std::string_view first_key, std::string_view body) const {
  Eval eval = Begin(first_key, {kCounts, body});
  eval.Args({RandomToken(), Milliseconds(kLoadTimeout), Milliseconds(kLoadMemory)});
  return eval;
}

void Scripts::Run(size_t items, const Maker& make, OnReply done) const {
  if (items == 0) {
    worker_.SendRead("*1\r\n$4\r\nPING\r\n", std::move(done));
  } else if (items == 1 || !worker_.nodes().cluster()) {
    worker_.SendRead(make(0, items), std::move(done));
  } else {
    const auto parts = Gathering::Merging(items, Merge::kJoin, std::move(done));
    for (size_t i = 0; i < items; ++i) worker_.SendRead(make(i, 1), parts->Next());
  }
}

std::string Scripts::MakeClaim(Keys keys, const ClaimOptions& options) const {
  Eval eval = Begin(keys[0], {kClaim});
  eval.Args({options.take_leases ? RandomToken() : std::string(kVoidLease),
             Milliseconds(options.hold), Milliseconds(options.hold + kLoadMemory),
             Flag(options.accept_stale)});
  for (const std::string_view key : keys) eval.Keys({key, names_.Lease(key)});
  return eval.Encode();
}

void Scripts::Claim(Keys keys, const ClaimOptions& options, OnReply done) const {
  if (keys.size() > 1 && worker_.nodes().cluster()) {
    ClaimApart(keys, options, std::move(done));
  } else {
    worker_.SendRead(MakeClaim(keys, options), std::move(done));
  }
}

// Takes the leases one by one, and gives them back unless it gets them all.
void Scripts::ClaimApart(Keys keys, const ClaimOptions& options, OnReply done) const {
  // A key that is named twice must not wait for itself.
  std::map<std::string_view, size_t> numbers;
  std::vector<std::string_view> distinct;
  std::vector<size_t> order;
  for (const std::string_view key : keys) {
    const auto [entry, is_new] = numbers.try_emplace(key, distinct.size());
    if (is_new) distinct.push_back(key);
    order.push_back(entry->second);
  }
  const auto conclude = [this, distinct, order = std::move(order),
                         done = std::move(done)](std::span<const std::string> claims) {
    std::string reply;
    resp::AppendHead(reply, '*', 2 * std::ssize(order));
    for (size_t i = 0; i < order.size(); ++i) {
      const std::string& claim = claims[order[i]];
      resp::Cursor words(claim);
      const resp::Token head = words.Next();
      if (head.type == '*' && head.number == 2) {
        reply.append(claim, head.wire_bytes);
        continue;
      }
      Release(distinct, claims);
      reply = claim;
      if (head.type != '*') break;
      reply = "*4\r\n";
      reply.append(words.NextElement());
      words.Next();
      resp::AppendHead(reply, ':', static_cast<int64_t>(i));
      while (!words.done()) reply.append(words.NextElement());
      break;
    }
    done(reply);
  };
  const auto parts = std::make_shared<Gathering>(distinct.size(), conclude);
  for (const std::string_view& key : distinct) {
    worker_.SendRead(MakeClaim({&key, 1}, options), parts->Next());
  }
}

void Scripts::Release(Keys keys, std::span<const std::string> claims) const {
  std::vector<LeasedFill> releases;
  for (size_t i = 0; i < keys.size(); ++i) {
    resp::Cursor words(claims[i]);
    words.Next();
    if (words.Next().text != "lease") continue;
    releases.push_back({.key = keys[i], .lease = words.Next().text});
    releases.back().kind = LeasedFill::Kind::kRelease;
  }
  Fill(releases, [](std::string_view) {});
}

void Scripts::Fill(std::span<const LeasedFill> fills, OnReply done) const {
  const auto make = [&](size_t first, size_t count) {
    Eval eval = Begin(fills[first].key, {kFill});
    for (const LeasedFill& fill : fills.subspan(first, count)) {
      eval.Keys({fill.key, names_.Lease(fill.key)});
      eval.Args({fill.lease, NameOf(fill.kind), fill.value, Milliseconds(fill.ttl)});
    }
    return eval.Encode();
  };
  Run(fills.size(), make, std::move(done));
}

void Scripts::Count(Keys keys, OnReply done) const {
  const auto make = [&](size_t first, size_t count) {
    Eval eval = BeginOnCounts(keys[first], kCount);
    for (const std::string_view key : keys.subspan(first, count)) {
      eval.Keys({key, names_.Loads(key), names_.Unchanged(key)});
    }
    return eval.Encode();
  };
  Run(keys.size(), make, std::move(done));
}

void Scripts::Set(std::span<const PlainWrite> writes, std::span<const LoadLedger::Known> known,
                  OnReply done) const {
  const auto make = [&](size_t first, size_t count) {
    Eval eval = BeginOnCounts(writes[first].key, kSet);
    for (size_t i = first; i < first + count; ++i) {
      const PlainWrite& write = writes[i];
      eval.Keys({write.key, names_.Loads(write.key), names_.Unchanged(write.key),
                 names_.Lease(write.key)});
      eval.Args({NameOf(write.mode), Flag(write.allowed), write.value, write.unit,
                 std::to_string(write.expiry), known[i].count_id, std::to_string(known[i].counted),
                 std::to_string(known[i].uncounted)});
    }
    return eval.Encode();
  };
  Run(writes.size(), make, std::move(done));
}

void Scripts::Forget(Keys keys) const {
  const auto make = [&](size_t first, size_t count) {
    Eval eval = Begin(keys[first], {kForget});
    for (const std::string_view key : keys.subspan(first, count)) {
      eval.Keys({key, names_.Lease(key), names_.Unchanged(key)});
    }
    return eval.Encode();
  };
  Run(keys.size(), make, [](std::string_view) {});
}

}  // namespace freshet::gateway::aside
