#include "gateway/reads/stamps.h"

#include "redis/resp.h"

namespace freshet::gateway {

Stamps::Stamps(Worker& worker, const Config& config) : worker_(worker) {
  resp::AppendCommand(command_, {"HGET", config.OwnPrefix() + "checkpoint", "stamp"});
}

Stamps::Round Stamps::Ask() {
  if (std::exchange(asked_this_turn_, true)) return asked_;
  worker_.SendRead(command_, [this](std::string_view reply) { OnStamp(reply); });
  return ++asked_;
}

void Stamps::OnStamp(std::string_view reply) {
  if (++answered_ == asked_) asked_this_turn_ = false;
  last_ = Stamp::Parse(resp::Cursor(reply).Next().text);
  while (!waiters_.empty() && Answered(waiters_[0].first)) waiters_.Pop().second();
}

}  // namespace freshet::gateway
