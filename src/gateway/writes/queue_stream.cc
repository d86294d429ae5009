#include "gateway/writes/queue_stream.h"

#include <fmt/core.h>

#include "core/text.h"

namespace freshet::gateway {
namespace {

// Reads all of it, so that nothing fails once it is half applied.
bool IsSound(const QueueEntry& entry) {
  entry.ForEach([](const QueuedWrite& write) {
    write.table();
    for (CellReader fields(write.fields); !fields.done(); fields.Next()) fields.Next();
  });
  return !entry.epoch.empty() && entry.first_offset > 0 && !entry.bytes.empty();
}

}  // namespace

QueueStream::QueueStream(const Config& config)
    : key_(QueueKey(config)), address_(config.redis.Address()), redis_(config.redis) {}

std::vector<QueueEntryPtr> QueueStream::Read() {
  resp::Cursor reply = redis_.Call({"XRANGE", key_, "(" + cursor_, "+", "COUNT", "64"});
  return TakeEntries(reply);
}

std::vector<QueueEntryPtr> QueueStream::Append(QueueEntry& entry) {
  redis_.Send({"MULTI"});
  redis_.Send({"XRANGE", key_, "(" + cursor_, "+"});
  redis_.Send({"XADD", key_, "*", "epoch", entry.epoch, "offset",
               std::to_string(entry.first_offset), "writes", entry.bytes});
  redis_.Send({"EXEC"});
  const auto vetted = [this](const resp::Token& token) {
    if (!token.is_error()) return token;
    const Error error = redis_.Explain(token.text);
    throw Error(ErrorKind::kRejected, error.cause(), error.cure());
  };
  for (int queued = 0; queued < 3; ++queued) vetted(resp::Cursor(redis_.Receive()).Next());
  resp::Cursor reply(redis_.Receive());
  vetted(reply.Next());
  resp::Cursor earlier(reply.NextElement());
  const resp::Token id = vetted(reply.Next());
  std::vector<QueueEntryPtr> entries = TakeEntries(earlier);
  cursor_ = entry.id = id.text;
  return entries;
}

std::vector<QueueEntryPtr> QueueStream::TakeEntries(resp::Cursor& reply) {
  std::vector<QueueEntryPtr> entries;
  for (int64_t left = reply.Next().number; left > 0; --left) {
    auto entry = std::make_shared<QueueEntry>();
    reply.Next();
    entry->id = reply.Next().text;
    for (int64_t words = reply.Next().number; words > 0; words -= 2) {
      const std::string_view name = reply.Next().text;
      const std::string_view text = reply.Next().text;
      if (name == "epoch") entry->epoch = text;
      if (name == "offset") entry->first_offset = ParseNumber<uint64_t>(text).value_or(0);
      if (name == "writes") entry->bytes = text;
    }
    if (!IsSound(*entry)) {
      throw Error(ErrorKind::kCorrupt,
                  fmt::format("entry {} of {} is not in this version's format", entry->id, key_),
                  "run the version that queued it until FRESHET.FLUSH replies, or XDEL it");
    }
    cursor_ = entry->id;
    entries.push_back(std::move(entry));
  }
  return entries;
}

void QueueStream::Remove(std::span<const std::string> ids) {
  resp::AppendHead(redis_.out(), '*', std::ssize(ids) + 2);
  resp::AppendBulk(redis_.out(), "XDEL");
  resp::AppendBulk(redis_.out(), key_);
  for (const std::string& id : ids) resp::AppendBulk(redis_.out(), id);
  redis_.Expect();
}

std::vector<Error> QueueStream::Dangers() {
  const std::string_view info = redis_.Call({"INFO", "persistence", "memory"}).Next().text;
  std::vector<Error> dangers;
  if (redis::InfoField(info, "aof_enabled") != "1") {
    dangers.emplace_back(
        ErrorKind::kConfig,
        fmt::format("`write: behind` needs a Redis that persists, and {} has no append-only file",
                    address_),
        "CONFIG SET appendonly yes, then CONFIG REWRITE; or use `write: through`");
  }
  const std::string_view policy = redis::InfoField(info, "maxmemory_policy");
  if (policy.starts_with("allkeys")) {
    dangers.emplace_back(
        ErrorKind::kConfig,
        fmt::format(
            "`write: behind` keeps its queue in Redis, and maxmemory-policy {} may evict it",
            policy),
        "CONFIG SET maxmemory-policy volatile-lru (or noeviction); or use `write: through`");
  }
  return dangers;
}

}  // namespace freshet::gateway
