#include "gateway/writes/queue_stream.h"

#include <fmt/core.h>

#include <utility>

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

QueueStream::QueueStream(const Config& config) : key_(QueueKey(config)), redis_(config.redis) {}

// Where a range of the entries that may not have been read starts. A node that has taken the queue
// over may lack the last entries, and give their ids to others.
std::string QueueStream::Unread() {
  const redis::Router::Node* const node = &redis_.OwnerOf(redis::SlotOf(key_));
  if (std::exchange(node_, node) != node) cursor_ = "0-0";
  return "(" + cursor_;
}

std::vector<QueueEntryPtr> QueueStream::Read() {
  resp::Cursor reply = redis_.Call({"XRANGE", key_, Unread(), "+", "COUNT", "64"});
  return TakeEntries(reply);
}

std::vector<QueueEntryPtr> QueueStream::Append(QueueEntry& entry) {
  block_.clear();
  resp::AppendCommand(block_, {"XRANGE", key_, Unread(), "+"});
  resp::AppendCommand(block_, {"XADD", key_, "*", "epoch", entry.epoch, "offset",
                               std::to_string(entry.first_offset), "writes", entry.bytes});
  const auto vetted = [this](const resp::Token& token) {
    if (!token.is_error()) return token;
    const Error error = redis_.Explain(token.text);
    throw Error(ErrorKind::kRejected, error.cause(), error.cure());
  };
  resp::Cursor reply(redis_.Transact(key_, block_, 2));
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
  block_.clear();
  resp::AppendHead(block_, '*', std::ssize(ids) + 2);
  resp::AppendBulk(block_, "XDEL");
  resp::AppendBulk(block_, key_);
  for (const std::string& id : ids) resp::AppendBulk(block_, id);
  redis_.Send(key_, block_);
  redis_.Expect();
}

bool QueueStream::Has(const std::string& id) {
  return redis_.Call({"XRANGE", key_, id, id}).Next().number > 0;
}

std::vector<Error> QueueStream::Dangers() {
  redis::Router::Node& node = redis_.OwnerOf(redis::SlotOf(key_));
  const std::string_view info = redis_.To(node).Call({"INFO", "persistence", "memory"}).Next().text;
  // Until it has read its file, Redis says that it has none.
  if (redis::InfoField(info, "loading") == "1") {
    throw redis_.Explain("LOADING Redis is loading the dataset in memory");
  }
  std::vector<Error> dangers;
  if (redis::InfoField(info, "aof_enabled") != "1") {
    dangers.emplace_back(
        ErrorKind::kConfig,
        fmt::format("`write: behind` needs a Redis that persists, and {} has no append-only file",
                    node.host.Address()),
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
