#include "gateway/proxy/protected_mode.h"

#include <string>
#include <utility>

#include "gateway/proxy/upstream.h"

namespace freshet::gateway {
namespace {

constexpr std::string_view kDenied =
    "-DENIED Redis is in protected mode and its default user has no password, so Freshet's gateway "
    "too accepts clients only from 127.0.0.1 and ::1. Give that user a password, or demand "
    "certificates with `gateway.tls.ca_file`, or, if no stranger can reach either port, run "
    "CONFIG SET protected-mode no and let the default user run CONFIG GET\r\n";

}  // namespace

void ProtectedMode::Screen(OnReply done) {
  // A Redis on another machine has let the gateway itself in.
  if (upstream_.seen_as_remote()) {
    finding_ = Finding::kOff;
    done({});
    return;
  }
  const auto judge = [this, done = std::move(done)](std::string_view reply) {
    if (!IsError(reply)) {
      AskSetting(done);
      return;
    }
    if (reply.starts_with("-NOAUTH")) {
      finding_ = Finding::kPassword;
    } else if (finding_ == Finding::kPassword && upstream_.access().Accepts({})) {
      finding_ = Finding::kUnknown;  // The password was seen to go.
    }
    done(Refusal());
  };
  if (upstream_.access().reachable()) {
    upstream_.Rehearse(std::nullopt, "*1\r\n$5\r\nHELLO\r\n", judge);
  } else {
    judge(kNotSent);
  }
}

// As the default user, so that Freshet's own needs no right to CONFIG.
void ProtectedMode::AskSetting(OnReply done) {
  std::string command;
  resp::AppendCommand(command, {"CONFIG", "GET", "protected-mode"});
  upstream_.Rehearse(std::nullopt, command, [this, done = std::move(done)](std::string_view reply) {
    if (!IsUnavailable(reply)) {
      // A Redis that will not say is taken to have the default.
      const bool off = resp::FieldIn(resp::Cursor(reply), "protected-mode") == "no";
      finding_ = off || upstream_.seen_as_remote() ? Finding::kOff : Finding::kOn;
    } else if (finding_ == Finding::kPassword) {
      finding_ = Finding::kUnknown;
    }
    done(Refusal());
  });
}

std::string_view ProtectedMode::Refusal() const {
  if (finding_ == Finding::kUnknown) return kNotSent;
  return finding_ == Finding::kOn ? kDenied : std::string_view();
}

}  // namespace freshet::gateway
