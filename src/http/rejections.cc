#include "http/rejections.h"

#include "gateway/writes/write_behind.h"

namespace freshet::http {

Rejections::Rejections(const Deployment& deployment)
    : enabled_(deployment.source() != nullptr && gateway::WritesBehind(deployment.config())),
      replayers_(1, [&deployment] {
        return std::make_unique<gateway::Replayer>(deployment.config(), *deployment.source());
      }) {
  if (enabled_) counter_ = std::jthread([this] { KeepCount(); });
}

Rejections::~Rejections() { stopping_.Raise(); }

std::vector<gateway::Rejection> Rejections::List(const std::string& after, size_t most) {
  if (!enabled_) return {};
  return replayers_.Use(
      [&](gateway::Replayer& replayer) { return replayer.Rejections(after, most); });
}

Rejections::Retried Rejections::Retry(const std::optional<std::string>& id) {
  if (!enabled_) return {};
  return replayers_.Use([&](gateway::Replayer& replayer) {
    replayer.ForgetCatalog();  // What cured the write may have been DDL.
    Retried retried;
    for (auto page = replayer.Rejections("", kPageWrites); !page.empty();
         page = replayer.Rejections(page.back().id, kPageWrites)) {
      for (const gateway::Rejection& rejection : page) {
        if (id && rejection.id != *id) continue;
        try {
          replayer.Retry(rejection);
          ++retried.applied;
        } catch (const Error& error) {
          if (error.kind() == ErrorKind::kUnavailable) throw;
          if (retried.kept++ == 0) retried.refusal = error;
        }
      }
    }
    count_ = replayer.Rejections("", kPageWrites).size();
    return retried;
  });
}

void Rejections::KeepCount() {
  constexpr std::chrono::seconds kInterval{5};
  do {
    try {
      count_ = List("", kPageWrites).size();
    } catch (const Error&) {
      // The last count stands, and the pipeline reports the database's trouble.
    }
  } while (!stopping_.Wait(kInterval));
}

}  // namespace freshet::http
