#include "redis/bus.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/text.h"

// A question is [reply channel, number, words...], and its answer [number, words...].
namespace freshet::redis {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr milliseconds kReconnectDelay{50};
constexpr milliseconds kListenerCheckInterval{100};
constexpr milliseconds kPingInterval{2000};

// The words of a published message; none for any other reply on a subscribed connection.
Words MessageIn(std::string_view reply) {
  resp::Cursor cursor(reply);
  if (cursor.Next().number != 3 || cursor.Next().text != "message") return {};
  cursor.Next();
  return DecodeWords(cursor.Next().text);
}

}  // namespace

std::string EncodeWords(const Words& words) {
  std::string bytes;
  for (const std::string& word : words) resp::AppendBulk(bytes, word);
  return bytes;
}

Words DecodeWords(std::string_view bytes) {
  Words words;
  for (resp::Cursor cursor(bytes); !cursor.done();) {
    const resp::Token token = cursor.Next();
    if (token.type != '$') return {};
    words.emplace_back(token.text);
  }
  return words;
}

struct Responder::Outbox {
  std::mutex mutex;
  std::vector<std::pair<std::string, Words>> answers;  // Each with its channel.
  Waker waker;
};

Responder::Responder(Endpoint endpoint, std::vector<std::string> channels, std::string reply_prefix,
                     Handler handler)
    : endpoint_(std::move(endpoint)),
      directory_(Directory::Of(endpoint_)),
      channels_(std::move(channels)),
      reply_prefix_(std::move(reply_prefix)),
      handler_(std::move(handler)),
      outbox_(std::make_shared<Outbox>()),
      thread_([this] {
        do {
          try {
            Serve();
          } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the pipeline reports outages
          }
        } while (!stop_.Wait(kReconnectDelay));
      }) {}

Responder::~Responder() {
  stop_.Raise();
  outbox_->waker.Raise();
  thread_.join();
}

void Responder::Serve() {
  Router router(endpoint_);
  const Slot slot = SlotOf(reply_prefix_);
  Router::Node& node = router.OwnerOf(slot);
  Connection& subscriber = router.Beside(node);
  Connection& publisher = router.To(node);
  for (const std::string& channel : channels_) subscriber.Call({"SUBSCRIBE", channel});
  auto heard_at = steady_clock::now();
  for (auto ping_at = heard_at + kPingInterval; !stop_.Wait(milliseconds(0));) {
    if (const auto reply = subscriber.TryReceive(kListenerCheckInterval, outbox_->waker)) {
      heard_at = steady_clock::now();
      Dispatch(MessageIn(*reply));
    }
    std::unique_lock lock(outbox_->mutex);
    const auto answers = std::exchange(outbox_->answers, {});
    if (!answers.empty()) outbox_->waker.Lower();
    lock.unlock();
    for (const auto& [channel, answer] : answers) {
      publisher.Call({"PUBLISH", channel, EncodeWords(answer)});
    }
    if (directory_->layout()->OwnerOf(slot) != node.host) return;
    if (steady_clock::now() < ping_at) continue;
    if (heard_at < ping_at - kPingInterval) return;  // Half open: the last ping had no answer.
    ping_at = steady_clock::now() + kPingInterval;
    subscriber.Send({"PING"});
    publisher.Call({"PING"});
  }
}

void Responder::Dispatch(const Words& message) {
  if (message.size() < 3 || !message[0].starts_with(reply_prefix_)) return;
  handler_({message.begin() + 2, message.end()},
           [outbox = outbox_, channel = message[0], number = message[1]](Words answer) {
             answer.insert(answer.begin(), number);
             const std::scoped_lock lock(outbox->mutex);
             outbox->answers.emplace_back(channel, std::move(answer));
             outbox->waker.Raise();
           });
}

Asker::Asker(const Endpoint& endpoint, const std::string& reply_prefix)
    : router_(endpoint),
      slot_(SlotOf(reply_prefix)),
      node_(router_.OwnerOf(slot_)),
      publisher_(router_.To(node_)),
      subscriber_(router_.Beside(node_)),
      reply_channel_(reply_prefix + RandomToken()) {
  subscriber_.Call({"SUBSCRIBE", reply_channel_});
}

std::optional<Words> Asker::Ask(const std::string& channel, Words question, milliseconds timeout) {
  if (router_.directory().layout()->OwnerOf(slot_) != node_.host) {
    throw Error(ErrorKind::kUnavailable, "Freshet's channels have moved to another node of Redis",
                "try again");
  }
  const auto deadline = steady_clock::now() + timeout;
  const std::string number = std::to_string(++asked_);
  question.insert(question.begin(), {reply_channel_, number});
  if (publisher_.Call({"PUBLISH", channel, EncodeWords(question)}).Next().number == 0) {
    return std::nullopt;
  }
  for (auto now = steady_clock::now(); now < deadline; now = steady_clock::now()) {
    const milliseconds left = std::chrono::ceil<milliseconds>(deadline - now);
    if (const auto reply = subscriber_.TryReceive(std::min(left, kListenerCheckInterval), never_)) {
      const Words answer = MessageIn(*reply);
      if (!answer.empty() && answer[0] == number) return Words(answer.begin() + 1, answer.end());
    } else if (publisher_.Call({"PUBLISH", channel, ""}).Next().number == 0) {
      break;  // The listener has died since the question was put.
    }
  }
  return std::nullopt;
}

}  // namespace freshet::redis
