#include "gateway/aside/waiting_room.h"

#include <algorithm>
#include <utility>

#include "redis/resp.h"

namespace freshet::gateway::aside {
namespace {

constexpr Clock::duration kFirstLook = std::chrono::milliseconds(2);
constexpr Clock::duration kLongestBetweenLooks = std::chrono::milliseconds(50);

}  // namespace

WaitingRoom::WaitingRoom(Worker& worker, Services& services, const redis::AsideKeys& names)
    : worker_(worker), services_(services), names_(names) {
  services.Listen(worker.mailbox(),
                  [this](const LoadResult& result) { Wake(result.key, &result); });
}

void WaitingRoom::Wait(std::string_view key, std::string_view lease, Clock::time_point until,
                       Waiter waiter) {
  const auto [found, opened] = queues_.try_emplace(std::string(key));
  Queue& queue = found->second;
  queue.lease = lease;
  queue.until = opened ? until : std::min(queue.until, until);
  queue.waiters.push_back(std::move(waiter));
  if (!opened) return;
  ++services_.awaited();
  queue.number = ++opened_;
  LookAfter(kFirstLook, found->first, queue.number);
}

void WaitingRoom::LookAfter(Clock::duration delay, const std::string& key, uint64_t number) {
  const auto judge = [=, this](std::string_view lease, bool held) {
    const Queue* queue = Find(key, number);
    if (queue == nullptr) return;
    if (held && lease == queue->lease && worker_.now() < queue->until) {
      LookAfter(std::min(delay * 2, kLongestBetweenLooks), key, number);
    } else {
      Wake(key, nullptr);
    }
  };
  worker_.After(delay, [=, this] {
    const Queue* queue = Find(key, number);
    if (queue == nullptr) return;
    if (queue->lease.empty()) {
      judge({}, services_.local_leases().Held(key));
      return;
    }
    std::string command;
    resp::AppendCommand(command, {"GET", names_.Lease(key)});
    worker_.SendRead(command, [judge](std::string_view reply) {
      judge(resp::Cursor(reply).Next().text, !IsError(reply));
    });
  });
}

const WaitingRoom::Queue* WaitingRoom::Find(const std::string& key, uint64_t number) const {
  const auto found = queues_.find(key);
  return found != queues_.end() && found->second.number == number ? &found->second : nullptr;
}

void WaitingRoom::Wake(const std::string& key, const LoadResult* result) {
  const auto queue = queues_.extract(key);
  if (!queue) return;
  --services_.awaited();
  for (const Waiter& waiter : queue.mapped().waiters) waiter(result);
}

}  // namespace freshet::gateway::aside
