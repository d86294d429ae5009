#include "redis/bus.h"

#include <utility>

#include "core/text.h"

// A question is [reply channel, number, words...], and its answer [number, words...].
namespace freshet::redis {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kReconnectDelay{100};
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

Responder::Responder(Endpoint endpoint, std::vector<std::string> channels, std::string reply_prefix,
                     Handler handler)
    : endpoint_(std::move(endpoint)),
      channels_(std::move(channels)),
      reply_prefix_(std::move(reply_prefix)),
      handler_(std::move(handler)),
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
  thread_.join();
}

void Responder::Serve() {
  Connection subscriber(endpoint_);
  Connection publisher(endpoint_);
  for (const std::string& channel : channels_) subscriber.Call({"SUBSCRIBE", channel});
  bool pinged = false;
  while (!stop_.Wait(milliseconds(0))) {
    const auto reply = subscriber.TryReceive(kPingInterval, stop_);
    if (!reply) {
      if (std::exchange(pinged, true)) return;  // Half open.
      if (stop_.Wait(milliseconds(0))) return;
      subscriber.Send({"PING"});
      publisher.Call({"PING"});
      continue;
    }
    pinged = false;
    const Words message = MessageIn(*reply);
    if (message.size() < 3 || !message[0].starts_with(reply_prefix_)) continue;
    if (auto answer = handler_({message.begin() + 2, message.end()})) {
      answer->insert(answer->begin(), message[1]);
      publisher.Call({"PUBLISH", message[0], EncodeWords(*answer)});
    }
  }
}

Asker::Asker(const Endpoint& endpoint, const std::string& reply_prefix)
    : publisher_(endpoint), subscriber_(endpoint), reply_channel_(reply_prefix + RandomToken()) {
  subscriber_.Call({"SUBSCRIBE", reply_channel_});
}

std::optional<Words> Asker::Ask(const std::string& channel, Words question, milliseconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  const std::string number = std::to_string(++asked_);
  question.insert(question.begin(), {reply_channel_, number});
  if (publisher_.Call({"PUBLISH", channel, EncodeWords(question)}).Next().number == 0) {
    return std::nullopt;
  }
  for (;;) {
    const auto left = std::chrono::ceil<milliseconds>(deadline - std::chrono::steady_clock::now());
    const auto reply = subscriber_.TryReceive(std::max(left, milliseconds(0)), never_);
    if (!reply) return std::nullopt;
    const Words answer = MessageIn(*reply);
    if (!answer.empty() && answer[0] == number) return Words(answer.begin() + 1, answer.end());
  }
}

}  // namespace freshet::redis
