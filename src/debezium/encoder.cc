#include "debezium/encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "debezium/encoder_values.h"
#include "debezium/names.h"
#include "views/json.h"

namespace freshet::debezium {
namespace encoding {
namespace {

std::string SchemasOf(const std::vector<FactField>& fields) {
  std::vector<std::string> schemas;
  schemas.reserve(fields.size());
  for (const FactField& field : fields) schemas.push_back(field.Schema());
  return Join(schemas, ",");
}

// `more` is further members, each after a comma.
std::string StructSchema(std::string_view fields, bool optional, std::string_view name,
                         std::string_view more = "") {
  return fmt::format(R"({{"type":"struct","fields":[{}],"optional":{},"name":{}{}}})", fields,
                     optional, json::Quoted(name), more);
}

std::string HeadWith(std::string_view schema) {
  return fmt::format(R"({{"schema":{},"payload":)", schema);
}

// The field that one of `add_fields` names: `op`, `table`, `source.ts_ms` or `db:new_name`.
FactField AddedField(const std::string& text, const std::vector<FactField>& source,
                     const std::string& name_prefix) {
  const size_t colon = text.find(':');
  const std::string path = text.substr(0, colon);
  std::vector<std::string> known;
  for (const auto& [part, fields] : {std::pair("", EnvelopeFields()),
                                     {"transaction.", TransactionFields()},
                                     {"source.", source}}) {
    for (FactField field : fields) {
      known.push_back(part + field.name);
      if (path != field.name && path != known.back()) continue;
      field.name = colon == text.npos ? path : text.substr(colon + 1);
      if (colon == text.npos) std::ranges::replace(field.name, '.', '_');
      field.name.insert(0, name_prefix);
      field.optional = true;
      return field;
    }
  }
  throw Error(
      ErrorKind::kConfig,
      fmt::format("`add_fields` names `{}`, which records do not have", Printable(path)),
      fmt::format("did you mean `{}`? They have {}", Nearest(path, known), Join(known, ", ")));
}

}  // namespace
}  // namespace encoding

Encoder::Encoder(const Config& config, const View& feed, const RecordFormat& format)
    : table_(feed.schema.get()),
      postgres_(config.is_postgres()),
      flat_(format.flat),
      topic_(TopicOf(format.prefix, *table_)),
      key_(*table_, table_->key, postgres_, format.decimals),
      value_(*table_, feed.columns, postgres_, format.decimals),
      value_tail_(postgres_) {
  if (format.key_schemas) {
    key_head_ =
        encoding::HeadWith(encoding::StructSchema(key_.Schemas(false), false, topic_ + ".Key"));
    encoding::EscapeAsConnect(key_head_, 0);
  }
  flat_ ? DescribeFlat(config, format) : DescribeEnvelope(config, format);
  if (format.value_schemas) {
    value_tail_.Add("}");
  } else {
    value_head_ = lenient_value_head_ = "";
  }
}

void Encoder::DescribeEnvelope(const Config& config, const RecordFormat& format) {
  using encoding::SchemasOf;
  using encoding::StructSchema;
  const auto source = encoding::SourceFields(config, *table_, format.prefix);
  value_tail_.Add(R"(,"source":{)");
  value_tail_.AddMembers(source);
  value_tail_.Add(R"(},"transaction":null,)");
  value_tail_.AddMembers(encoding::EnvelopeFields());
  value_tail_.Add("}");
  for (const bool lenient : {false, true}) {
    const std::string row = value_.Schemas(lenient);
    const std::vector<std::string> fields{
        StructSchema(row, true, topic_ + ".Value", R"(,"field":"before")"),
        StructSchema(row, true, topic_ + ".Value", R"(,"field":"after")"),
        StructSchema(
            SchemasOf(source), false,
            fmt::format("io.debezium.connector.{}.Source", postgres_ ? "postgresql" : "mysql"),
            R"(,"version":1,"field":"source")"),
        StructSchema(SchemasOf(encoding::TransactionFields()), true, "event.block",
                     R"(,"version":1,"field":"transaction")"),
        SchemasOf(encoding::EnvelopeFields())};
    (lenient ? lenient_value_head_ : value_head_) = encoding::HeadWith(
        StructSchema(Join(fields, ","), false, topic_ + ".Envelope", R"(,"version":2)"));
  }
}

void Encoder::DescribeFlat(const Config& config, const RecordFormat& format) {
  const auto source = encoding::SourceFields(config, *table_, format.prefix);
  std::vector<encoding::FactField> added;
  if (format.flat_deletes == FlatDeletes::kRewrite) {
    added.push_back({"__deleted", "string", true, encoding::Fact::kDeleted});
  }
  for (const std::string& text : format.add_fields) {
    added.push_back(encoding::AddedField(text, source, format.add_fields_prefix));
  }
  std::set<std::string> names;
  for (const encoding::FactField& field : added) {
    if (names.insert(field.name).second && !table_->FindColumn(field.name)) continue;
    throw Error(ErrorKind::kConfig,
                fmt::format("the records of {} would have two fields named `{}`", table_->name,
                            Printable(field.name)),
                "rename the one in `add_fields`, as in `table:source_table`");
  }
  const std::string comma = added.empty() ? "" : ",";
  value_tail_.Add(comma);
  value_tail_.AddMembers(added);
  value_tail_.Add("}");
  for (const bool lenient : {false, true}) {
    (lenient ? lenient_value_head_ : value_head_) = encoding::HeadWith(encoding::StructSchema(
        value_.Schemas(lenient) + comma + encoding::SchemasOf(added), false, topic_ + ".Value"));
  }
}

void Encoder::AppendKey(Row row, std::string& out) const {
  out += key_head_;
  const size_t payload = out.size();
  key_.AppendOpen(row, encoding::Image::kNew, out);
  encoding::EscapeAsConnect(out, payload);
  out.append(key_head_.empty() ? 1 : 2, '}');
}

void Encoder::AppendValue(const Event& event, std::string& out) {
  const size_t start = out.size();
  out += value_head_;
  bool fits = true;
  if (!flat_) {
    fits = AppendEnvelopeRows(event, out);
  } else if (event.after != nullptr) {
    fits = value_.AppendOpen(event.after, encoding::Image::kNew, out);
  } else {
    fits = value_.AppendOpen(event.before, encoding::Image::kOld, out);
  }
  if (!fits) out.replace(start, value_head_.size(), lenient_value_head_);
  value_tail_.Append(event, out);
}

bool Encoder::AppendEnvelopeRows(const Event& event, std::string& out) const {
  bool fits = true;
  const auto append = [&](Row row, encoding::Image image) {
    if (row == nullptr) {
      out += "null";
    } else {
      fits &= value_.AppendOpen(row, image, out);
      out += '}';
    }
  };
  // PostgreSQL then logs nothing of the old row, and Debezium says so.
  const bool no_old_row = postgres_ && table_->lacks_old_values && event.op == EventOp::kUpdate &&
                          !event.Moves(table_->key);
  out += R"({"before":)";
  append(no_old_row ? nullptr : event.before, encoding::Image::kOld);
  out += R"(,"after":)";
  append(event.after, encoding::Image::kNew);
  return fits;
}

}  // namespace freshet::debezium
