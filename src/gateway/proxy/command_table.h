#pragma once

#include <absl/container/node_hash_map.h>

#include <string>
#include <string_view>

#include "gateway/proxy/command.h"
#include "redis/resp.h"

namespace freshet::gateway {

// The commands that Redis and the handlers offer. A CommandInfo lives as long as the table.
class CommandTable {
 public:
  // Knows only the commands that manage a connection.
  CommandTable();

  // Learns the commands in a RESP2 reply to COMMAND.
  void Load(std::string_view reply);
  bool loaded() const { return loaded_; }

  const CommandInfo& Add(CommandInfo info);

  // Sets `info` and `keys` from the arguments.
  void Describe(Command& command);

 private:
  void LoadCommand(std::string_view description);
  const CommandInfo* Find(std::string_view name, std::string_view subcommand) const;

  absl::node_hash_map<std::string, CommandInfo> commands_;
  CommandInfo unknown_{.role = Role::kUnknown};
  // Commands come in runs, so the last one is remembered as it was spelled.
  std::string last_name_;
  const CommandInfo* last_ = nullptr;
  bool loaded_ = false;
};

}  // namespace freshet::gateway
