#include "cli/commands.h"

namespace freshet::cli {

int History(const Config& /*config*/, const HistoryArguments& /*arguments*/) {
  throw Error(ErrorKind::kConfig, "this version keeps no history", "use a later one");
}

}  // namespace freshet::cli
