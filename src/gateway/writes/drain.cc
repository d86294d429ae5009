#include "gateway/writes/drain.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "redis/resp.h"

namespace freshet::gateway {
namespace {

constexpr uint32_t kDrainTimeoutMs = 30'000;

// Any gateway may queue a write between the drain and the flush, so the queue is carried across.
// It is not declared as a key, since every node of a Cluster runs this.
constexpr std::string_view kEraseScript = R"(
local queue = redis.pcall('DUMP', ARGV[1])
if type(queue) == 'table' then
  if not queue.err:find('non local key') then return queue end
  queue = false
end
local reply = redis.pcall(unpack(ARGV, 2))
if queue and not reply.err then redis.call('RESTORE', ARGV[1], 0, queue) end
return reply)";

}  // namespace

DrainHandler::DrainHandler(Worker& worker, ReadServices& services, WriteBehind& behind,
                           QueueOverlay& overlay)
    : worker_(worker),
      services_(services),
      behind_(behind),
      overlay_(overlay),
      db_(ParseNumber<int>(services.config().redis.database).value_or(0)) {}

std::vector<OwnCommand> DrainHandler::Commands() {
  return {{"freshet.flush", -1, [this](Request& request) { Flush(request); }}};
}

bool DrainHandler::Concerns(const Command& command) {
  return command.info->whole_database &&
         (command.is("flushall") || (command.is("flushdb") && command.db == db_));
}

bool DrainHandler::Take(Request& request) {
  if (!request.command().keys.empty()) return false;
  const bool in_block = std::ranges::any_of(
      request.block(), [this](const StoredCommand& queued) { return Concerns(*queued); });
  if (!in_block && !Concerns(request.command())) return false;
  if (!behind_.configured() && behind_.backlog().empty()) return false;
  if (!request.Begin(Lane::kAlone)) return true;
  if (in_block) {
    request.Finish(
        "-EXECABORT Transaction discarded: a flush inside MULTI would erase the write-behind "
        "queue; send it by itself\r\n");
    return true;
  }
  request.Authorize(request.command(), [this, &request](std::string_view denial) {
    if (!denial.empty()) {
      request.Finish(denial);
      return;
    }
    overlay_.Await({.stage = WriteBehind::Stage::kCommitted,
                    .patience = std::chrono::milliseconds(kDrainTimeoutMs)},
                   [this, &request](std::string_view error) {
                     error.empty() ? Erase(request) : request.Finish(error);
                   });
  });
  return true;
}

void DrainHandler::Erase(Request& request) {
  const std::vector<std::string_view>& args = request.command().args;
  std::string command;
  resp::AppendHead(command, '*', std::ssize(args) + 4);
  for (const std::string_view word :
       {std::string_view("EVAL"), kEraseScript, std::string_view("0")}) {
    resp::AppendBulk(command, word);
  }
  resp::AppendBulk(command, QueueKey(services_.config()));
  for (const std::string_view word : args) resp::AppendBulk(command, word);
  worker_.SendToPrimaries(command, [this, &request](std::string_view reply) {
    if (!IsError(reply) || reply == kOutcomeUnknown) services_.AfterFlush();
    request.Finish(reply);
  });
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
