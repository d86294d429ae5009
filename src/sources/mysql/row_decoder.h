#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/batch.h"
#include "sources/mysql/field.h"
#include "sources/mysql/table_map.h"

namespace freshet::mysql {

// What the header of a rows event says of its body.
struct RowsHeader {
  const Layout* layout = nullptr;  // One that is readable.
  uint64_t offset = 0;             // Of the event, or of the compressed transaction that holds it.
  Op op = Op::kInsert;
  bool cascades = true;
  bool compressed = false;
  bool json_edits = false;
};

// Turns the bodies of rows events into changes. Throws kCorrupt.
class RowDecoder {
 public:
  // Returns false if it left rows out because the log does not give their key.
  bool Decode(const RowsHeader& header, std::string_view body, Batch& batch);

 private:
  // Which fields each row of an event has, before or after the change.
  struct Image {
    std::string_view present;
    size_t count = 0;
    bool whole = false;
  };

  // A row of a system-versioned table can be history, which SELECT does not show.
  enum class Era : uint8_t { kUnknown, kCurrent, kHistory };

  struct DecodedRow {
    Cell* cells = nullptr;
    Era era = Era::kUnknown;
  };

  Image ReadImage(ByteReader& reader) const;
  DecodedRow ReadRow(const Image& image, const Cell* before, ByteReader& reader, Arena& arena);
  std::string_view ReadEditedBits(ByteReader& reader) const;
  Cell ApplyEdits(size_t field, const Cell* before, std::string_view edits, Arena& arena);
  void FillUnchanged(const Image& image, Row before, Cell* after) const;
  bool ReadChange(const Image& first, const Image& second, ByteReader& reader, Batch& batch);

  RowsHeader header_;
  FieldPrinter printer_;
  std::vector<std::string_view> stored_;  // For each field, its bytes in the last old row.
  std::string inflated_;
  std::string json_;
};

}  // namespace freshet::mysql
