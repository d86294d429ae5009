#include "gateway/writes/job.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "gateway/writes/queue_format.h"
#include "redis/resp.h"

namespace freshet::gateway {
namespace {

void AppendReply(const ClientWrite& write, int64_t applied, int protocol, std::string& out) {
  const std::string_view null = protocol == 3 ? "_\r\n" : "$-1\r\n";
  const auto was_null = [&](uint32_t id) {
    return write.before == nullptr || write.before[id].is_null();
  };
  switch (write.form) {
    case ReplyForm::kOk:
    case ReplyForm::kOkIfApplied:
      out.append(write.form == ReplyForm::kOk || write.applied ? kOk : null);
      break;
    case ReplyForm::kApplied:
      resp::AppendHead(out, ':', applied);
      break;
    case ReplyForm::kNewFields:
      resp::AppendHead(out, ':', std::ranges::count_if(write.columns, was_null));
      break;
    case ReplyForm::kClearedFields:
      resp::AppendHead(out, ':', std::ranges::count_if(write.columns, std::not_fn(was_null)));
      break;
    case ReplyForm::kInteger:
      out.append(":").append(write.sum.text()).append("\r\n");
      break;
    case ReplyForm::kDecimal:
      resp::AppendBulk(out, write.sum.text());
      break;
    case ReplyForm::kOldValue:
      if (write.before == nullptr) {
        out.append(null);
      } else {
        std::string json;
        write.view->AppendJson(write.before, json);
        resp::AppendBulk(out, json);
      }
  }
}

}  // namespace

Scopes::Scopes(std::shared_ptr<const Plan> from) : plan(std::move(from)) {
  for (const View& view : plan->views) {
    Scope& scope = of_view.emplace_back(Scope{view.schema, view.key_columns, view.filters});
    scope.descriptor = DescribeScope(scope);
  }
}

void Job::Succeed() {
  reply.clear();
  if (is_block) {
    resp::AppendHead(reply, '*', std::ranges::count_if(writes, &ClientWrite::ends_command));
  }
  int64_t applied = 0;
  for (const ClientWrite& write : writes) {
    applied += write.applied ? 1 : 0;
    if (write.ends_command) AppendReply(write, std::exchange(applied, 0), protocol, reply);
  }
}

void Job::Fail(const Error& error) { reply = ErrorReplyFor(error, is_block && !committed); }

void ReturnJobs(std::vector<Job>& jobs) {
  while (!jobs.empty()) {
    Origin* const origin = jobs.front().origin;
    const auto from_origin = [origin](const Job& job) { return job.origin == origin; };
    if (std::ranges::all_of(jobs, from_origin)) {
      origin->Return(std::exchange(jobs, {}));
      return;
    }
    const auto rest = std::ranges::stable_partition(jobs, from_origin).begin();
    origin->Return({std::make_move_iterator(jobs.begin()), std::make_move_iterator(rest)});
    jobs.erase(jobs.begin(), rest);
  }
}

std::string ErrorReplyFor(const Error& error, bool is_block) {
  std::string_view code = is_block ? "EXECABORT Transaction discarded:" : "ERR";
  if (error.kind() == ErrorKind::kBusy) code = "TRYAGAIN";
  return ErrorReply(fmt::format("{} {}{}{}", code, error.cause(),
                                error.cure().empty() ? "" : "; fix: ", error.cure()));
}

}  // namespace freshet::gateway
