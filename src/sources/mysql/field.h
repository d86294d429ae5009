#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/arena.h"
#include "core/byte_reader.h"
#include "sources/mysql/charset.h"
#include "sources/mysql/detail.h"

namespace freshet::mysql {

// How the log stores one column.
struct Field {
  static constexpr uint32_t kUnwanted = UINT32_MAX;

  Type type = Type::kBinary;
  uint8_t length_bytes = 0;  // The size of the length before each value; 0 if `size` is fixed.
  uint8_t precision = 0;     // Digits in a DECIMAL or a YEAR.
  uint8_t scale = 0;
  bool is_unsigned = false;
  bool unsigned_zero = false;  // MariaDB can store -0.0, and prints it as 0.
  bool padded = false;         // CHAR or BINARY of `size` bytes. The log leaves the padding out.
  bool compressed = false;
  bool legacy = false;  // As in time_text.h.
  uint32_t size = 0;
  uint32_t column = kUnwanted;  // Its place in the reader's schema.
  Charset* charset = nullptr;
  std::vector<std::string> members;
  std::string name;

  std::string_view TakeStored(ByteReader& reader) const {
    return reader.Bytes(length_bytes == 0 ? size : reader.LittleEndian(length_bytes));
  }
};

// Turns stored values into the text that Database::Scan gives for them. Throws kCorrupt.
class FieldPrinter {
 public:
  std::string_view Print(const Field& field, std::string_view stored, Arena& arena);

 private:
  std::string_view PrintString(const Field& field, std::string_view stored, Arena& arena);
  std::string_view PrintSet(const Field& field, uint64_t bits, Arena& arena);
  std::string_view TakeScratch(Arena& arena);

  std::string scratch_;
  std::string inflated_;
};

}  // namespace freshet::mysql
