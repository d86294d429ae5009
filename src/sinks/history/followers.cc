#include "sinks/history/followers.h"

#include <algorithm>
#include <ctime>
#include <thread>

#include "sinks/history/text.h"

namespace freshet::history {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kPoll{50};
constexpr milliseconds kPeriod{1000};
constexpr milliseconds kBurst{100};
constexpr size_t kPageBytes = size_t{128} << 10;
constexpr int64_t kPageIds = 32'768;  // Bounds a read that finds little.
constexpr size_t kCachedBytes = size_t{16} << 20;
// Followers get one part in so many of a processor: less while the history grows this fast.
constexpr int kQuietParts = 2;
constexpr int kBusyParts = 16;
constexpr int64_t kBusyEventsPerPeriod = 5000;

std::chrono::nanoseconds ThreadWork() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void Followers::Follow(const Selection& selection, Place place, const Send& send) {
  for (auto work = ThreadWork();;) {
    const std::shared_ptr<const Page> page = NextPage(selection, place);
    if (!send(page ? std::string_view(page->text) : "")) return;
    if (page) place = page->through;
    const auto done = ThreadWork();
    const auto resume =
        std::max(Charge(done - work), Clock::now() + (page ? milliseconds(0) : kPoll));
    work = done;
    for (; resume - Clock::now() > 4 * kPoll; std::this_thread::sleep_for(4 * kPoll)) {
      if (!send("")) return;
    }
    std::this_thread::sleep_until(resume);
  }
}

std::shared_ptr<const Followers::Page> Followers::NextPage(const Selection& selection,
                                                           const Place& place) {
  const int64_t after = place.id;
  const std::lock_guard lock(mutex_);
  if (Clock::now() - refreshed_ > kPoll / 2 || after > extent_.last_id ||
      (place.file != 0 && place.file != extent_.file)) {
    Refresh();
  }
  extent_.Check(place);
  if (after == extent_.last_id) return nullptr;
  if (const auto found = pages_.find({after, selection}); found != pages_.end()) {
    return found->second;
  }
  const auto page = std::make_shared<Page>();
  // Pages end at the same ids for all, so that followers fall into step and share them.
  const int64_t start = std::max(after, extent_.expired_id);
  page->through = {std::min(extent_.last_id, ((start / kPageIds) + 1) * kPageIds), extent_.file};
  const auto add = [&](const Record& record) {
    page->text.append("id: ").append(Place{record.id, extent_.file}.Text()).append("\ndata: ");
    AppendJson(record, page->text);
    page->text += "\n\n";
    if (page->text.size() < kPageBytes) return true;
    page->through.id = record.id;
    return false;
  };
  reader_.Read(selection, {after, page->through.id + 1}, add).Check({after, extent_.file});
  if (page_bytes_ < kCachedBytes) {
    page_bytes_ += page->text.size();
    pages_[{after, selection}] = page;
  }
  return page;
}

void Followers::Refresh() {
  const int64_t file = std::exchange(extent_, reader_.ReadExtent()).file;
  refreshed_ = Clock::now();
  const bool grew = extent_.last_id - period_first_id_ > kBusyEventsPerPeriod;
  if (refreshed_ - period_start_ < kPeriod && file == extent_.file) {
    busy_ = busy_ || grew;
    return;
  }
  busy_ = grew && refreshed_ - period_start_ < 2 * kPeriod;
  period_start_ = refreshed_;
  period_first_id_ = extent_.last_id;
  pages_.clear();
  page_bytes_ = 0;
}

Clock::time_point Followers::Charge(std::chrono::nanoseconds work) {
  const std::lock_guard lock(mutex_);
  paid_until_ = std::max(paid_until_, Clock::now() - kBurst);
  paid_until_ += work * (busy_ ? kBusyParts : kQuietParts);
  return paid_until_;
}

}  // namespace freshet::history
