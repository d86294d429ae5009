#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/error.h"
#include "core/row.h"
#include "core/schema.h"

// The text that a write sends, and that comes back when it fails.
namespace freshet::mysql {

// Appends a value or NULL, to be stored in `column`. Throws kRejected for one that the server would
// alter without so much as a note.
void AppendAssigned(const Column& column, Cell cell, std::string& sql);

// Appends a value for the column to be compared with.
void AppendCompared(const Column& column, std::string_view text, std::string& sql);

// What the server's error `number` means for a write. `general` is what it means for any statement.
Error WriteError(uint32_t number, std::string_view message, const Error& general);

}  // namespace freshet::mysql
