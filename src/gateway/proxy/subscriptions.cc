#include "gateway/proxy/subscriptions.h"

#include "redis/resp.h"

namespace freshet::gateway {

void Subscriptions::Expect(const Command& command) {
  expected_ = command.info->name;
  confirmations_ = command.args.size() - 1;
}

bool Subscriptions::IsPush(std::string_view frame, int protocol) {
  // A line from MONITOR starts with the time.
  if (monitoring_ && frame[0] == '+' && frame[1] >= '0' && frame[1] <= '9' &&
      frame.find(" [") != frame.npos) {
    return true;
  }
  if (IsError(frame)) expected_.clear();
  const bool marked = frame[0] == '>';
  if (!marked && (protocol == 3 || frame[0] != '*' || (!subscribed() && expected_.empty()))) {
    return false;
  }
  resp::Cursor fields(frame);
  fields.Next();
  const std::string_view kind = fields.Next().text;
  if (!expected_.empty() && kind == expected_) {
    fields.Next();
    return Confirm(fields.Next().number);
  }
  return marked || kind == "message" || kind == "pmessage" || kind == "smessage";
}

bool Subscriptions::Confirm(int64_t count) {
  // Redis counts channels and patterns together, and shard channels apart.
  Kind kind = kChannels;
  if (expected_.starts_with('p')) {
    kind = kPatterns;
    count -= counts_[kChannels];
  } else if (expected_ == "ssubscribe" || expected_ == "sunsubscribe") {
    kind = kShardChannels;
  } else {
    count -= counts_[kPatterns];
  }
  counts_[kind] = count;
  const bool more = confirmations_ > 0 ? --confirmations_ > 0 : count > 0;
  if (!more) expected_.clear();
  return more;
}

}  // namespace freshet::gateway
