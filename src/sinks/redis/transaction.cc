#include "sinks/redis/transaction.h"

#include <algorithm>
#include <utility>

namespace freshet::redis {
namespace {

constexpr size_t kFlushBytes = size_t{64} << 10;
constexpr size_t kMostExtendedWords = 512;

// Such a word is sent from where it is: buffers that grew to hold it would take thrice its size.
bool IsLargeWord(std::string_view word) { return word.size() > 4 * kFlushBytes; }

}  // namespace

TransactionChain::TransactionChain(const Endpoint& endpoint, std::string checkpoint_key)
    : router_(endpoint),
      connection_(router_.To(router_.OwnerOf(0))),
      checkpoint_key_(std::move(checkpoint_key)) {}

std::string_view TransactionChain::Read() {
  connection_.Call({"WATCH", checkpoint_key_});
  connection_.Send({"HGETALL", checkpoint_key_});
  return connection_.Receive();
}

std::string& TransactionChain::Begin(size_t words) {
  if (!queued_) {
    connection_.Send({"MULTI"});
    // Were MULTI refused, what follows would run at once and unfenced, so the first is checked.
    if (stamp_.empty()) connection_.Expect();
    queued_ = stamp_.empty() ? 0 : 1;
  }
  EndExtended();
  if (connection_.out().size() >= kFlushBytes) connection_.Flush();
  ++*queued_;
  resp::AppendHead(connection_.out(), '*', static_cast<int64_t>(words));
  return connection_.out();
}

void TransactionChain::Command(WordList words) {
  Begin(words.size());
  AppendWords(words);
}

void TransactionChain::AppendWords(WordList words) {
  std::string& out = connection_.out();
  for (const std::string_view word : words) {
    if (!IsLargeWord(word)) {
      resp::AppendBulk(out, word);
      continue;
    }
    resp::AppendHead(out, '$', std::ssize(word));
    connection_.Flush();
    connection_.Write(word);
    out += "\r\n";
  }
}

void TransactionChain::Extend(WordList head, WordList words) {
  if (std::ranges::any_of(words, IsLargeWord)) {
    Begin(head.size() + words.size());
    AppendWords(head);
    AppendWords(words);
    return;
  }
  next_head_.clear();
  for (const std::string_view word : head) resp::AppendBulk(next_head_, word);
  if (next_head_ != head_ || extended_words_ >= kMostExtendedWords ||
      extended_.size() >= kFlushBytes) {
    EndExtended();
  }
  if (extended_words_ == 0) {
    head_ = next_head_;
    extended_words_ = head.size();
  }
  for (const std::string_view word : words) resp::AppendBulk(extended_, word);
  extended_words_ += words.size();
}

// NOLINTNEXTLINE(misc-no-recursion): Begin() finds nothing left to end
void TransactionChain::EndExtended() {
  if (extended_words_ == 0) return;
  Begin(std::exchange(extended_words_, 0)).append(head_).append(extended_);
  extended_.clear();
  if (extended_.capacity() > 4 * kFlushBytes) extended_.shrink_to_fit();
}

void TransactionChain::Script(const KeyScript& script, std::string_view key,
                              std::string_view argument) {
  Command({"EVAL", script.body, "1", key, argument});
}

void TransactionChain::Commit(const CommitPoint& point, std::string_view /*leases*/) {
  EndExtended();
  Drain();
  connection_.Send({"EXEC"});
  connection_.Send({"WATCH", checkpoint_key_});
  connection_.Send({"HGET", checkpoint_key_, "stamp"});
  connection_.Flush();
  in_flight_ = std::exchange(queued_, std::nullopt);
  stamp_ = point.stamp.Serialize();
}

void TransactionChain::Drain() {
  if (!in_flight_) return;
  for (size_t left = *std::exchange(in_flight_, std::nullopt); left > 0; --left) {
    connection_.Expect();
  }
  resp::Cursor results = connection_.Expect();
  if (results.Next().is_null()) throw SinkLost();
  while (!results.done()) {
    const resp::Token result = results.Next();
    if (!result.is_error()) continue;
    // The rest of the block has run, so the checkpoint now vouches for a write that failed.
    const Error cause = connection_.Explain(result.text);
    throw Error(ErrorKind::kLogLost, cause.cause(), cause.cure());
  }
  connection_.Expect();
  CheckStamp();
}

void TransactionChain::Probe() {
  Drain();
  connection_.Send({"HGET", checkpoint_key_, "stamp"});
  CheckStamp();
}

void TransactionChain::CheckStamp() {
  const resp::Token stamp = resp::Cursor(connection_.Receive()).Next();
  if (stamp.is_error() && !stamp.text.starts_with("WRONGTYPE")) {
    throw connection_.Explain(stamp.text);
  }
  if (stamp.text != stamp_) throw SinkLost();
}

}  // namespace freshet::redis
