#include <fmt/core.h>

#include "cli/commands.h"
#include "service/control.h"

namespace freshet::cli {

int Bypass(const Config& config, bool on) {
  Patience patience;
  ControlClient(config).Await("bypass", on ? "on" : "off",
                              [&](const Answer& answer) { patience.Note(answer.status); });
  fmt::print("Gateway reads now go to {}\n", on ? "the database" : "Redis");
  return kExitOk;
}

}  // namespace freshet::cli
