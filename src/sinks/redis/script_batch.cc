#include "sinks/redis/script_batch.h"

#include <fmt/format.h>

#include "core/text.h"

namespace freshet::redis {
namespace {

// A command is a number, its slot times this plus the count of its words, and then those words.
constexpr size_t kWordsPerSlot = 64;
constexpr size_t kKeptBatchBytes = size_t{4} << 20;

constexpr std::string_view kBatchLoop = R"(
local stamp = redis.pcall('HGET', KEYS[1], 'stamp')
if type(stamp) == 'table' and not stamp.err:find('^WRONGTYPE') then return stamp end
if (type(stamp) == 'string' and stamp or '') ~= ARGV[1] then return false end
local args, call, unpack, type = ARGV, redis.pcall, unpack, type
local deferred, absent, at, number = {}, {}, 2, 0
while args[at] do
  local size = args[at] % 64
  local slot = args[at] - size
  if not absent[slot] then
    local script, reply = scripts[args[at + 1]]
    if script then
      local done, failure = pcall(script, {args[at + 2]}, {args[at + 3]})
      if not done then reply = type(failure) == 'table' and failure or {err = failure} end
    else reply = call(unpack(args, at + 1, at + size)) end
    if type(reply) == 'table' and reply.err then
      if not reply.err:find('non local key') then return reply end
      absent[slot] = true
    end
  end
  if absent[slot] then deferred[#deferred + 1] = number end
  at, number = at + size + 1, number + 1
end
return deferred)";

const std::string& BatchScript() {
  static const std::string script = [] {
    std::string text = "#!lua flags=allow-cross-slot-keys\nlocal scripts = {}\n";
    for (const KeyScript& each :
         {kRestoreIfPresent, kPatchIfPresent, kTagAsDeleted, kKeepStaleCopy}) {
      text += fmt::format("function scripts.{}(KEYS, ARGV) {} end\n", each.name, each.body);
    }
    return text.append(kBatchLoop);
  }();
  return script;
}

}  // namespace

void ScriptBatch::Add(Slot slot, Chain::WordList head, Chain::WordList words) {
  const size_t size = head.size() + words.size();
  const fmt::format_int number((slot * kWordsPerSlot) + size);
  resp::AppendBulk(arguments_, {number.data(), number.size()});
  for (const std::string_view word : head) resp::AppendBulk(arguments_, word);
  for (const std::string_view word : words) resp::AppendBulk(arguments_, word);
  words_ += size + 1;
}

void ScriptBatch::Clear() {
  arguments_.clear();
  if (arguments_.capacity() > kKeptBatchBytes) arguments_.shrink_to_fit();
  words_ = 0;
}

void ScriptBatch::AppendHead(std::span<const std::string> keys, std::string_view stamp,
                             std::string& out) const {
  resp::AppendHead(out, '*', static_cast<int64_t>(4 + keys.size() + words_));
  resp::AppendBulk(out, "EVAL");
  resp::AppendBulk(out, BatchScript());
  resp::AppendBulk(out, std::to_string(keys.size()));
  for (const std::string& key : keys) resp::AppendBulk(out, key);
  resp::AppendBulk(out, stamp);
}

std::vector<ScriptBatch::Deferred> ScriptBatch::Select(resp::Cursor reply) const {
  std::vector<Deferred> selected;
  resp::Cursor commands(arguments_);
  int64_t number = 0;
  for (reply.Next(); !reply.done();) {
    for (const int64_t wanted = reply.Next().number; number <= wanted; ++number) {
      const std::string_view lead = commands.Next().text;
      const size_t size = ParseNumber<size_t>(lead).value_or(0) % kWordsPerSlot;
      if (number < wanted) {
        for (size_t i = 0; i < size; ++i) commands.Next();
        continue;
      }
      Deferred& deferred = selected.emplace_back();
      resp::AppendBulk(deferred.alone.arguments_, lead);
      deferred.alone.words_ = size + 1;
      for (size_t i = 0; i < size; ++i) {
        const std::string_view word = commands.Next().text;
        if (i == 1) deferred.key = word;
        resp::AppendBulk(deferred.alone.arguments_, word);
      }
    }
  }
  return selected;
}

}  // namespace freshet::redis
