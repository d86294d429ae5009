#pragma once

#include <string>
#include <string_view>

namespace freshet::mysql {

// Applies the edits that binlog_row_value_options=PARTIAL_JSON logs to a binary document, and
// appends the text of the result. Returns false, having appended nothing, if an edit's path is not
// one that it can follow. Throws kCorrupt.
bool PrintEditedJson(std::string_view document, std::string_view edits, std::string& out);

}  // namespace freshet::mysql
