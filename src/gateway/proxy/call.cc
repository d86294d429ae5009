#include "gateway/proxy/call.h"

#include <cassert>
#include <utility>

#include "gateway/proxy/client.h"
#include "gateway/proxy/shard.h"

namespace freshet::gateway {
namespace {

constexpr size_t kKeptCommandBytes = size_t{4} << 10;

}  // namespace

void Call::Prepare(Client& client, const Command& command, std::vector<StoredCommand> block) {
  client_ = &client;
  command_ = &command;
  block_ = std::move(block);
  next_handler_ = 0;
}

bool Call::Offer() {
  if (command_->info->role == Role::kOwn) {
    shard_.RunOwnCommand(*this);
    return true;
  }
  return shard_.Offer(*this, next_handler_);
}

Session& Call::session() { return client_->session_; }

bool Call::abandoned() const { return client_->input_ended_ || !client_->stream_.is_open(); }

std::string* Call::FinishInPlace() {
  Client& client = *client_;
  if (client.unfinished_ > 0 || client.own_ || client.reply_mode_ != Client::ReplyMode::kOn) {
    return nullptr;
  }
  shard_.loop().Schedule(client);
  return &client.stream_.out();
}

bool Call::Begin(Lane lane) {
  if (begun_) return true;
  if (!client_->Enter(lane)) return false;
  begun_ = true;
  shard_.TakeSpareCall();
  stored_.Assign(*command_);
  command_ = &*stored_;
  ticket_ = client_->Begin();
  ++client_->calls_;
  return true;
}

bool Call::Permitted(const Command& command) {
  return shard_.upstream().access().Permitted(*client_->login_->user(), command);
}

void Call::Authorize(const Command& command, OnReply done) {
  shard_.upstream().access().Authorize(client_->login_->user(), command, std::move(done));
}

void Call::Send(OnReply done, bool impatient) {
  assert(begun_);
  const Role role = command_->info->role;
  if (role == Role::kExec) {
    client_->Commit(std::move(done));
  } else if (client_->exclusive_ && client_->lane_ == Lane::kAlone && !client_->own_) {
    // The client has gone, and its link with it. This command must not take the shared one.
    shard_.mailbox()->Post([done = std::move(done)] { done(kNotSent); });
  } else if (role == Role::kWatch) {
    client_->link().Send(command_->wire, [this, done = std::move(done)](std::string_view reply) {
      session().watching |= !IsError(reply);
      done(reply);
    });
  } else {
    client_->link().Send(command_->wire, std::move(done), impatient && !client_->blocking_);
  }
}

void Call::Follow(const Command& read, OnReply done) {
  client_->link().Send(read.wire, std::move(done));
}

void Call::Finish(std::string_view reply) {
  assert(begun_);
  begun_ = false;
  if (command_->info->role == Role::kExec && client_->transaction_) client_->RollBack();
  --client_->calls_;
  client_->Finish(ticket_, reply);
  block_.clear();
  if (stored_->wire.size() > kKeptCommandBytes) stored_ = {};
  for (const Task& task : on_finished_) task();
  on_finished_.clear();
  shard_.ReturnCall(*this);
}

void Call::FinishFromAnyThread(std::string reply) {
  shard_.mailbox()->Post([this, reply = std::move(reply)] { Finish(reply); });
}

void Call::Continue(Task finished) {
  assert(begun_);
  if (finished) on_finished_.push_back(std::move(finished));
  if (!Offer()) Forward([this](std::string_view reply) { Finish(reply); });
}

}  // namespace freshet::gateway
