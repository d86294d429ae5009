#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "sources/postgres/decoder.h"
#include "sources/postgres/sample_stream.h"
#include "sources/postgres/values.h"

namespace freshet::postgres {
namespace {

// Each message is a byte that picks its framing, a byte of length, and that many bytes. The
// framing and an opening transaction are given, so that the fuzzer's time goes to the rows.
void FuzzStream(ByteReader input) {
  Relation relation = sample::Table();
  const uint8_t variant = input.Byte();
  relation.identity = (variant & 1U) == 0 ? 'd' : 'f';
  relation.indexes[0].immediate = (variant & 2U) == 0;
  const TableList tables = sample::Tables({relation});
  Decoder decoder(tables, {.lsn = 100}, 100);
  Batch batch;
  decoder.Decode(sample::Begin(200), batch);
  decoder.Decode(sample::Describe(relation), batch);
  while (!input.empty()) {
    const char type = static_cast<char>(input.Byte());
    const size_t size = input.Byte();
    const std::string body(input.Bytes(std::min(size, input.rest().size())));
    if (std::string_view("IUDR").find(type) != std::string_view::npos) {
      decoder.Decode(sample::RowChange(type, body), batch);
    } else {
      decoder.Decode(type == '\0' ? body : sample::Data(type, body), batch);
    }
    for (const Change& change : batch.changes) {
      for (const Row row : {change.before, change.after}) {
        if (row != nullptr && !HasValues(row, tables[0]->key)) std::abort();
      }
    }
  }
}

void FuzzCopyLine(std::string_view line) {
  constexpr std::array kKinds{ValueKind::kText, ValueKind::kBinary, ValueKind::kText};
  Arena arena;
  DecodeCopyLine(line, kKinds, arena);
}

}  // namespace
}  // namespace freshet::postgres

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  try {
    if (input.starts_with('c')) {
      freshet::postgres::FuzzCopyLine(input.substr(1));
    } else {
      freshet::postgres::FuzzStream(freshet::ByteReader(input));
    }
  } catch (const freshet::Error& error) {
    if (error.kind() != freshet::ErrorKind::kCorrupt) std::abort();
  }
  return 0;
}
