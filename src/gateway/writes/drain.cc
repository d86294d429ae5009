#include "gateway/writes/drain.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace freshet::gateway {
namespace {

constexpr uint32_t kDrainTimeoutMs = 30'000;

}  // namespace

DrainHandler::DrainHandler(Worker& worker, const Config& config, WriteBehind& behind,
                           QueueOverlay& overlay)
    : worker_(worker),
      behind_(behind),
      overlay_(overlay),
      db_(ParseNumber<int>(config.redis.database).value_or(0)) {}

std::vector<OwnCommand> DrainHandler::Commands() {
  return {{"freshet.flush", -1, [this](Request& request) { Flush(request); }}};
}

bool DrainHandler::Concerns(const Command& command) {
  return command.info->whole_database &&
         (command.is("flushall") || (command.is("flushdb") && command.db == db_));
}

bool DrainHandler::Take(Request& request) {
  const Command* erasure = &request.command();
  if (!erasure->keys.empty()) return false;
  for (const StoredCommand& queued : request.block()) {
    if (Concerns(*queued)) erasure = &*queued;
  }
  if (!Concerns(*erasure) || (!behind_.configured() && behind_.backlog().empty())) return false;
  if (!request.Begin(Lane::kAlone)) return true;
  if (request.block().empty()) erasure = &request.command();
  request.Authorize(*erasure, [this, &request](std::string_view denial) {
    if (!denial.empty()) {
      request.Finish(denial);
      return;
    }
    // A write that was queued between the drain and the flush would be erased.
    behind_.Pause();
    overlay_.Await({.stage = WriteBehind::Stage::kCommitted,
                    .patience = std::chrono::milliseconds(kDrainTimeoutMs)},
                   [this, &request](std::string_view error) {
                     if (error.empty()) {
                       request.Continue([this] { behind_.Resume(); });
                       return;
                     }
                     behind_.Resume();
                     request.Finish(error);
                   });
  });
  return true;
}

void DrainHandler::Flush(Request& request) {
  if (!request.Begin(Lane::kAlone)) return;
  const auto& args = request.command().args;
  const auto timeout_ms = args.size() > 1 ? ParseNumber<uint32_t>(args[1]) : kDrainTimeoutMs;
  if (args.size() > 2 || !timeout_ms) {
    request.Finish("-ERR write FRESHET.FLUSH [timeout in milliseconds]\r\n");
    return;
  }
  const auto listed = [this, &request, mailbox = worker_.mailbox()](
                          std::vector<Rejection> rejections, const std::optional<Error>& error) {
    if (error) {
      request.FinishFromAnyThread(ErrorReplyFor(*error));
    } else {
      mailbox->Post([this, &request, found = std::move(rejections)] { Report(request, found); });
    }
  };
  overlay_.Await({.stage = WriteBehind::Stage::kCommitted,
                  .patience = std::chrono::milliseconds(*timeout_ms),
                  .through_stall = true},
                 [this, &request, listed](std::string_view error) {
                   error.empty() ? behind_.flusher().ListRejections(listed) : request.Finish(error);
                 });
}

// A client is told only of the keys that it may read.
void DrainHandler::Report(Request& request, const std::vector<Rejection>& rejections) {
  struct Findings {
    std::vector<StoredCommand> probes;
    std::vector<std::string> lines;
    size_t awaited = 0;
  };
  if (rejections.empty()) {
    request.Finish(kOk);
    return;
  }
  const auto report = std::make_shared<Findings>(Findings{.awaited = rejections.size()});
  report->probes.reserve(rejections.size());
  for (const Rejection& rejection : rejections) {
    const std::string_view key = rejection.key;
    request.Authorize(
        *report->probes.emplace_back(worker_.MakeCommand({"EXISTS", key})),
        [&request, report,
         line = fmt::format("{} ({})", Printable(key.substr(0, 128)), rejection.reason)](
            std::string_view denial) {
          report->lines.push_back(denial.empty() ? line : "a key of another user");
          if (--report->awaited > 0) return;
          request.Finish(ErrorReply(fmt::format(
              "REJECTED the queue is drained, but some writes were refused. The oldest: {}. "
              "`freshet rejected` lists them all, and retries or drops them",
              Join(report->lines, ", "))));
        });
  }
}

}  // namespace freshet::gateway
