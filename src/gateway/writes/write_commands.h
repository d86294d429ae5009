#pragma once

#include <cstddef>
#include <vector>

#include "gateway/proxy/command.h"
#include "gateway/writes/job.h"

namespace freshet::gateway {

// A Redis command that can write a row.
struct WriteCommand {
  std::string_view name;
  std::optional<Shape> shape;  // Of the keys that it takes; any for a delete.
  Verb verb;
  ReplyForm form;
};

// Null if `command` is none.
const WriteCommand* FindWriteCommand(const Command& command);

// Appends a write for each key of `command`, all of which must have a view in the memory's plan.
// They point into both arguments. Throws kRejected, or kSchemaChanged for an unknown column.
// False if a key is of the other shape.
bool ParseWrites(const Command& command, TurnMemory& memory, std::vector<ClientWrite>& out);

}  // namespace freshet::gateway
