#include "debezium/decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/text.h"
#include "debezium/names.h"

namespace freshet::debezium {
namespace decoding {
namespace {

// What ExtractNewRecordState's add.fields can put into a flat record.
bool IsAddedField(std::string_view name) {
  constexpr std::array<std::string_view, 24> kNames{
      "op",    "table", "deleted",   "db",  "schema", "name",   "connector", "version",
      "ts_ms", "ts_us", "ts_ns",     "lsn", "txId",   "xmin",   "snapshot",  "sequence",
      "gtid",  "file",  "server_id", "pos", "row",    "thread", "query",     "transaction_id"};
  if (!name.starts_with("__")) return false;
  name.remove_prefix(2);
  return name.starts_with("source_") || name.starts_with("transaction_") ||
         std::ranges::find(kNames, name) != kNames.end();
}

EventOp OpNamed(std::string_view name) {
  const size_t at = name.size() == 1 ? kOpLetters.find(name[0]) : kOpLetters.npos;
  if (at == kOpLetters.npos) throw Malformed("its `op` is none of c, u, d, r and t");
  return static_cast<EventOp>(at);
}

template <typename T>
T NumberIn(const Members& members, std::string_view name) {
  return ParseNumber<T>(Find(members, name).text).value_or(0);
}

// The finest of the times that it has. Zero for none, or for one that is out of range.
int64_t TimeNsIn(const Members& members) {
  for (const auto& [name, unit] : {std::pair("ts_ns", 1), {"ts_us", 1000}, {"ts_ms", 1'000'000}}) {
    const auto time = NumberIn<int64_t>(members, name);
    if (time > 0 && time < INT64_MAX / unit) return time * unit;
  }
  return 0;
}

// With no schema, the new row's values decide the types, and the old row must be of those too.
bool SameTypes(const Members& before, const Members& after) {
  return std::ranges::equal(before, after, [](const Member& old, const Member& now) {
    return old.type == now.type || old.type == JsonType::kNull || now.type == JsonType::kNull;
  });
}

Error NoKey() {
  return {ErrorKind::kCorrupt, "it has no key made of columns",
          "give the table a primary key, or name its key in Debezium's message.key.columns"};
}

}  // namespace
}  // namespace decoding

Decoded Decoder::Decode(Bytes key, Bytes value, Arena& arena) {
  using decoding::Find;
  Unwrap(key, key_wrapper_, arena, key_);
  if (!Unwrap(value, value_wrapper_, arena, value_)) return DecodeTombstone(arena);
  const bool envelope = Find(value_, "source").type == decoding::JsonType::kObject &&
                        Find(value_, "op").type == decoding::JsonType::kString;
  return envelope ? DecodeEnvelope(arena) : DecodeFlat(arena);
}

// Reads the payload into `out`. False if it is null.
bool Decoder::Unwrap(Bytes bytes, Wrapper& wrapper, Arena& arena, decoding::Members& out) {
  using decoding::JsonType;
  out.clear();
  if (!bytes || *bytes == "null") return false;
  if (!wrapper.prefix.empty() && bytes->starts_with(wrapper.prefix) && bytes->ends_with("}}")) {
    const size_t size = bytes->size() - wrapper.prefix.size() - 1;
    const std::string_view payload = bytes->substr(wrapper.prefix.size(), size);
    if (payload.starts_with('{')) {
      reader_.ReadObject(decoding::JsonReader::Padded(payload, arena), arena, out);
      return true;
    }
  }
  const std::string_view text = decoding::JsonReader::Padded(*bytes, arena);
  reader_.ReadObject(text, arena, out);
  const decoding::Member schema = out.size() == 2 ? Find(out, "schema") : decoding::Member();
  const decoding::Member payload = out.size() == 2 ? Find(out, "payload") : decoding::Member();
  const bool wrapped = !schema.name.empty() && !payload.name.empty() &&
                       (schema.type == JsonType::kObject || schema.type == JsonType::kNull);
  if (wrapped && payload.type == JsonType::kNull) {
    out.clear();
    return false;
  }
  if (const std::string_view now = wrapped ? schema.text : ""; now != wrapper.schema) {
    wrapper = {.schema = std::string(now), .changed = true};
    if (!now.empty()) ReadSchema(now, wrapper, arena);
  }
  if (!wrapped) return true;
  if (payload.type != JsonType::kObject) throw decoding::Malformed("a payload is not an object");
  if (!wrapper.schema.empty() && out[0].name == "schema") {
    wrapper.prefix.assign(text.data(), payload.text.data());
  }
  reader_.ReadObject(payload.text, arena, out);
  return true;
}

void Decoder::ReadSchema(std::string_view schema, Wrapper& wrapper, Arena& arena) {
  decoding::Members members;
  const auto fields_of = [&](std::string_view object) {
    reader_.ReadObject(object, arena, members);
    decoding::Members fields;
    const decoding::Member& list = Find(members, "fields");
    if (list.type == decoding::JsonType::kArray) reader_.ReadArray(list.text, arena, fields);
    if (fields.size() > kMostColumns) throw decoding::Malformed("it has over 4,096 columns");
    std::erase_if(fields,
                  [](const auto& field) { return field.type != decoding::JsonType::kObject; });
    return fields;
  };
  decoding::Members fields = fields_of(schema);
  std::string_view row;
  bool envelope = false;
  for (const decoding::Member& field : fields) {
    reader_.ReadObject(field.text, arena, members);
    if (Find(members, "type").text != "struct") continue;
    if (Find(members, "field").text == "after") row = field.text;
    if (Find(members, "field").text != "source") continue;
    envelope = true;
    const std::string_view name = Find(members, "name").text;
    if (name.starts_with("io.debezium.connector.")) {
      options_.postgres = name.find("postgresql") != name.npos;
    }
  }
  if (envelope && !row.empty()) fields = fields_of(row);
  for (const decoding::Member& field : fields) {
    wrapper.fields.push_back(
        decoding::Field::FromSchema(field.text, options_.postgres, reader_, arena));
  }
}

Decoded Decoder::DecodeTombstone(Arena& arena) {
  const auto known = [this](const decoding::Member& part) {
    return std::ranges::count(layout_.fields, part.name, &decoding::Field::name) > 0;
  };
  if (!layout_.whole || !std::ranges::all_of(key_, known)) Learn(key_, key_wrapper_, false, false);
  LearnKey();
  return {.event = {.op = EventOp::kDelete, .before = ReadKeyRow(arena)}, .tombstone = true};
}

Decoded Decoder::DecodeEnvelope(Arena& arena) {
  Decoded decoded{.event = {.op = decoding::OpNamed(Find(value_, "op").text)}};
  Event& event = decoded.event;
  ReadOrigin(decoded, arena);
  if (event.op == EventOp::kTruncate) return decoded;

  const auto read = [&](std::string_view name, decoding::Members& out) {
    out.clear();
    const decoding::Member& row = Find(value_, name);
    if (row.type == decoding::JsonType::kObject) reader_.ReadObject(row.text, arena, out);
  };
  read("before", before_);
  read("after", after_);
  const bool deleted = event.op == EventOp::kDelete;
  if (deleted && before_.empty()) {
    event.before = DecodeTombstone(arena).event.before;
    return decoded;
  }
  if (!deleted && after_.empty()) throw decoding::Malformed("it has no `after`");
  const decoding::Members& shown = deleted ? before_ : after_;
  if (layout_.flat || !Fits(shown)) Learn(shown, value_wrapper_, true, false);
  LearnKey();
  if (deleted) {
    event.before = ReadRow(before_, arena);
    decoded.blank = Find(source_, "connector").text == "postgresql" && IsBlank(before_);
    return decoded;
  }
  if (event.op == EventOp::kUpdate && Fits(before_)) event.before = ReadRow(before_, arena);
  const uint64_t revision = revision_;
  event.after = ReadRow(after_, arena);
  if (revision != revision_ && !decoding::SameTypes(before_, after_)) event.before = nullptr;
  if (event.op == EventOp::kUpdate && event.before == nullptr) {
    event.before = KeyOnly(event.after, arena);
  }
  return decoded;
}

Decoded Decoder::DecodeFlat(Arena& arena) {
  Decoded decoded{.event = {.op = EventOp::kUpdate}};
  Event& event = decoded.event;
  if (std::ranges::any_of(value_,
                          [](const auto& member) { return member.name.starts_with("__"); })) {
    const decoding::Member& op = Find(value_, "__op");
    if (op.type == decoding::JsonType::kString) event.op = decoding::OpNamed(op.text);
    if (Find(value_, "__deleted").text == "true") event.op = EventOp::kDelete;
    if (event.op == EventOp::kTruncate) return decoded;
    if (!options_.keep_added_fields) {
      std::erase_if(value_, [](const auto& member) { return decoding::IsAddedField(member.name); });
    }
  }
  if (!layout_.flat || !Fits(value_)) Learn(value_, value_wrapper_, true, true);
  LearnKey();
  const Row row = ReadRow(value_, arena);
  if (event.op != EventOp::kDelete) event.after = row;
  if (event.op == EventOp::kDelete || event.op == EventOp::kUpdate) {
    event.before = KeyOnly(row, arena);
  }
  return decoded;
}

void Decoder::ReadOrigin(Decoded& decoded, Arena& arena) {
  using decoding::NumberIn;
  reader_.ReadObject(Find(value_, "source").text, arena, source_);
  const bool postgres = Find(source_, "connector").text == "postgresql";
  Event& event = decoded.event;
  event.offset = NumberIn<uint64_t>(source_, postgres ? "lsn" : "pos");
  event.row = NumberIn<uint32_t>(source_, "row");
  decoded.moment = Moment{decoding::TimeNsIn(value_), event.offset};
  const int64_t time_us = decoding::TimeNsIn(source_) / 1000;
  if (event.op == EventOp::kSnapshot || time_us == 0) return;
  auto* const origin = arena.Make<Origin>(1);
  origin->id = Find(source_, postgres ? "txId" : "gtid").text;
  origin->commit_time_us = time_us;
  origin->file = Find(source_, "file").text;
  event.origin = origin;
}

bool Decoder::Fits(const decoding::Members& row) const {
  return layout_.whole && !value_wrapper_.changed &&
         std::ranges::equal(row, layout_.fields, {}, &decoding::Member::name,
                            &decoding::Field::name);
}

void Decoder::Learn(const decoding::Members& row, const Wrapper& wrapper, bool whole, bool flat) {
  if (row.size() > kMostColumns) throw decoding::Malformed("it has over 4,096 columns");
  Layout layout{.whole = whole, .flat = flat};
  std::set<std::string_view> names;
  // Without a schema, a column that is null now is most likely of the type that it was.
  const auto& known = wrapper.schema.empty() && !wrapper.changed ? layout_.fields : wrapper.fields;
  for (const decoding::Member& member : row) {
    if (!names.insert(member.name).second) throw decoding::Malformed("it names a column twice");
    const auto field = std::ranges::find(known, member.name, &decoding::Field::name);
    layout.fields.push_back(field == known.end() ? decoding::Field{std::string(member.name)}
                                                 : *field);
  }
  if (whole) value_wrapper_.changed = false;
  layout.key = layout_.key;
  if (layout == layout_) return;
  layout_ = std::move(layout);
  layout_.key.clear();
  ++revision_;
}

void Decoder::LearnKey() {
  if (key_.empty()) throw decoding::NoKey();
  const auto name_of = [this](uint32_t id) { return std::string_view(layout_.fields[id].name); };
  if (std::ranges::equal(key_, layout_.key, {}, &decoding::Member::name, name_of)) return;
  layout_.key.clear();
  for (const decoding::Member& part : key_) {
    const auto field = std::ranges::find(layout_.fields, part.name, &decoding::Field::name);
    const auto id = static_cast<uint32_t>(field - layout_.fields.begin());
    if (field == layout_.fields.end() || std::ranges::count(layout_.key, id) > 0) {
      throw decoding::Malformed("the parts of its key are not columns of its row");
    }
    layout_.key.push_back(id);
  }
  ++revision_;
}

Cell* Decoder::ReadRow(const decoding::Members& row, Arena& arena) {
  Cell* const cells = arena.Make<Cell>(row.size());
  const bool inferred = value_wrapper_.schema.empty();
  for (size_t id = 0; id < row.size(); ++id) {
    decoding::Field& field = layout_.fields[id];
    if (inferred && field.Infer(row[id])) ++revision_;
    cells[id] = field.Decode(row[id], reader_, arena);
  }
  if (!HasValues(cells, layout_.key)) throw decoding::NoKey();
  return cells;
}

Cell* Decoder::ReadKeyRow(Arena& arena) {
  Cell* const cells = arena.Make<Cell>(layout_.fields.size());
  const bool inferred = (layout_.whole ? value_wrapper_ : key_wrapper_).schema.empty();
  for (size_t i = 0; i < key_.size(); ++i) {
    decoding::Field& field = layout_.fields[layout_.key[i]];
    if (inferred && field.Infer(key_[i])) ++revision_;
    cells[layout_.key[i]] = field.Decode(key_[i], reader_, arena);
  }
  if (!HasValues(cells, layout_.key)) throw decoding::NoKey();
  return cells;
}

Cell* Decoder::KeyOnly(Row row, Arena& arena) const {
  Cell* const cells = arena.Make<Cell>(layout_.fields.size());
  for (const uint32_t id : layout_.key) cells[id] = row[id];
  return cells;
}

bool Decoder::IsBlank(const decoding::Members& row) const {
  constexpr std::array<std::string_view, 8> kBlanks{
      "", "0", "0.0", "false", "AA==", "{}", "[]", "00000000-0000-0000-0000-000000000000"};
  for (uint32_t id = 0; id < row.size(); ++id) {
    const std::string_view text = row[id].text;
    if (std::ranges::count(layout_.key, id) == 0 && std::ranges::count(kBlanks, text) == 0 &&
        !text.starts_with("1970-01-01T00:00:00")) {
      return false;
    }
  }
  return true;
}

}  // namespace freshet::debezium
