#include "gateway/writes/write_services.h"

#include <algorithm>

#include "gateway/writes/admin.h"
#include "gateway/writes/drain.h"
#include "gateway/writes/write_handler.h"

namespace freshet::gateway {
namespace {

void RequireSafeQueue(const Config& config) {
  std::vector<Error> dangers;
  try {
    dangers = CheckQueue(config);
  } catch (const Error&) {
    // Redis need not be up yet. It is asked again before it is given a write.
  }
  if (!dangers.empty()) throw Error(dangers.front());
}

}  // namespace

WriteServices::WriteServices(Source& source, ReadServices& reads)
    : reads_(reads), behind_(source, reads) {
  const Config& config = reads.config();
  RequireSafeQueue(config);
  const auto writes = [](const KeyEntry& entry) { return entry.write != WriteMode::kNone; };
  if (config.gateway && std::ranges::any_of(config.keys, writes)) through_.emplace(source, behind_);
}

Overlay& WriteServices::AddHandlers(Worker& worker,
                                    std::vector<std::unique_ptr<Handler>>& handlers) {
  QueueOverlay& overlay =
      *overlays_.emplace_back(std::make_unique<QueueOverlay>(worker, reads_.mirror(), behind_));
  if (through_)
    handlers.push_back(std::make_unique<WriteHandler>(worker, reads_, *through_, behind_));
  handlers.push_back(std::make_unique<DrainHandler>(worker, reads_, behind_, overlay));
  return overlay;
}

}  // namespace freshet::gateway
