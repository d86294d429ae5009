#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "sources/mysql/row_decoder.h"

namespace freshet::mysql {

// The rows events of a transaction whose outcome is not known yet. Past a megabyte or two they go
// to a nameless file in $TMPDIR. Throws kUnavailable if that fails.
class Spool {
 public:
  struct Record {
    RowsHeader header;
    std::string_view body;
  };

  // Where the next record will start.
  uint64_t end() const { return file_bytes_ + memory_.size(); }

  void Append(const RowsHeader& header, std::string_view body);
  // Reads the record at `offset`, and moves `offset` past it. The body lasts until the next call.
  Record Read(uint64_t& offset);
  // Drops the records from `offset` on.
  void Truncate(uint64_t offset);
  // Gives up most memory, for a wait that may be long.
  void Shelve();

 private:
  struct Prefix {
    RowsHeader header;
    size_t body_bytes = 0;
  };

  struct CloseFile {
    void operator()(std::FILE* file) const;
  };

  void Spill(std::string_view bytes);
  std::string_view Bytes(uint64_t offset, size_t size);

  std::unique_ptr<std::FILE, CloseFile> file_;
  uint64_t file_bytes_ = 0;
  std::string memory_;  // Follows the file.
  std::string window_;  // A copy of part of the file.
  uint64_t window_offset_ = 0;
};

}  // namespace freshet::mysql
