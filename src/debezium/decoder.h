#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/event.h"
#include "core/schema.h"
#include "debezium/decoder_json.h"
#include "debezium/decoder_values.h"

// Debezium's JSON records as events: envelope or flat, with or without schemas.
namespace freshet::debezium {

// Orders the records of one table across partitions: by when the connector made them, and then by
// their place in the database's log.
struct Moment {
  int64_t time_ns = 0;
  uint64_t offset = 0;

  auto operator<=>(const Moment&) const = default;
};

struct Decoded {
  // Its rows have a cell for each of the decoder's columns. An update and a delete always have a
  // `before`, with holes where the record does not say. A flat row with no `__op` is an update.
  Event event;
  bool tombstone = false;  // A delete made of the key alone.
  // A delete from PostgreSQL whose old row has only nulls, zeros and empty text beside its key.
  // Debezium makes up such a row where the log has none.
  bool blank = false;
  std::optional<Moment> moment;  // Only an envelope has one.
};

// A table, as far as its records show it.
struct Layout {
  std::vector<decoding::Field> fields;
  ColumnIds key;
  bool whole = false;  // If not, only keys have been seen.
  bool flat = false;

  bool operator==(const Layout&) const = default;
};

struct DecoderOptions {
  bool postgres = false;           // For records that do not name their connector.
  bool keep_added_fields = false;  // Whether a flat record's `__op` and its like are columns.
};

// For the records of one topic, on one thread.
class Decoder {
 public:
  using Bytes = std::optional<std::string_view>;

  static constexpr size_t kMostColumns = 4096;

  explicit Decoder(DecoderOptions options) : options_(options) {}

  // The result points into `arena`. Throws kCorrupt, after which the decoder is of no use.
  Decoded Decode(Bytes key, Bytes value, Arena& arena);

  // Of the last record. `revision` changes whenever it does.
  const Layout& layout() const { return layout_; }
  uint64_t revision() const { return revision_; }

 private:
  // The schema of the last key or value, which is most likely that of the next.
  struct Wrapper {
    std::string schema;
    std::string prefix;                   // All that came before its payload.
    std::vector<decoding::Field> fields;  // Of the row, if `schema` is not empty.
    bool changed = false;
  };

  bool Unwrap(Bytes bytes, Wrapper& wrapper, Arena& arena, decoding::Members& out);
  void ReadSchema(std::string_view schema, Wrapper& wrapper, Arena& arena);
  Decoded DecodeTombstone(Arena& arena);
  Decoded DecodeEnvelope(Arena& arena);
  Decoded DecodeFlat(Arena& arena);
  void ReadOrigin(Decoded& decoded, Arena& arena);
  bool Fits(const decoding::Members& row) const;
  void Learn(const decoding::Members& row, const Wrapper& wrapper, bool whole, bool flat);
  void LearnKey();
  Cell* ReadRow(const decoding::Members& row, Arena& arena);
  Cell* ReadKeyRow(Arena& arena);
  Cell* KeyOnly(Row row, Arena& arena) const;
  bool IsBlank(const decoding::Members& row) const;

  DecoderOptions options_;
  Layout layout_;
  uint64_t revision_ = 0;
  decoding::JsonReader reader_;
  Wrapper key_wrapper_;
  Wrapper value_wrapper_;
  decoding::Members key_;
  decoding::Members value_;
  decoding::Members before_;
  decoding::Members after_;
  decoding::Members source_;
};

}  // namespace freshet::debezium
