#include "gateway/proxy/own_call.h"

#include <utility>

#include "gateway/proxy/request_parser.h"
#include "gateway/proxy/shard.h"

namespace freshet::gateway {

void OwnCall::Start(KeyRead read) {
  // Not from the command table, which is empty until Redis has been reached.
  static const CommandInfo hgetall{.name = "hgetall", .arity = 2, .reads_only = true};
  static const CommandInfo get{.name = "get", .arity = 2, .reads_only = true};
  const CommandInfo& info = read.hash ? hgetall : get;
  wire_.clear();
  resp::AppendCommand(wire_, {info.name, read.key});
  size_t size = 0;
  RequestParser().Parse(wire_, command_, size);
  command_.info = &info;
  command_.keys = {KeyArg{.index = 1}};
  command_.db = shard_.upstream().own().identity().db;
  session_.consistency = read.consistency;
  done_ = std::move(read.done);
  next_handler_ = 0;
  Continue(nullptr);
}

void OwnCall::Follow(const Command& read, OnReply done) {
  shard_.SendRead(read.wire, std::move(done));
}

void OwnCall::Finish(std::string_view reply) {
  std::exchange(done_, nullptr)(reply);
  shard_.ReturnCall(*this);
}

void OwnCall::FinishFromAnyThread(std::string reply) {
  shard_.mailbox()->Post([this, reply = std::move(reply)] { Finish(reply); });
}

void OwnCall::Continue(Task finished) {
  if (finished) {
    done_ = [done = std::move(done_), finished = std::move(finished)](std::string_view reply) {
      done(reply);
      finished();
    };
  }
  // It is not left to Redis, where Freshet's user can read more than the mapped keys.
  if (!shard_.Offer(*this, next_handler_)) Finish("-ERR the key is not mapped now\r\n");
}

}  // namespace freshet::gateway
