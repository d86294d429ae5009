#include "debezium/encoder_codec.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "core/text.h"
#include "debezium/encoder_values.h"
#include "views/json.h"

namespace freshet::debezium::encoding {
namespace {

// A type as the database prints it, taken apart at its parentheses.
struct SqlType {
  std::string name;  // What is outside them.
  std::vector<int> sizes;
  std::vector<std::string> members;  // Of an enum or a set.

  SqlType(std::string_view text, bool backslash_escapes) {
    const size_t open = text.find('(');
    const size_t close = text.rfind(')');
    name = text;
    if (open == text.npos || close == text.npos || close < open) return;
    name.erase(open, close - open + 1);
    text = text.substr(open + 1, close - open - 1);
    if (text.starts_with('\'')) {
      ReadMembers(text, backslash_escapes);
      return;
    }
    for (const std::string_view size : Split(text, ',')) {
      sizes.push_back(ParseNumber<int>(size).value_or(0));
    }
  }

  int Size(size_t index, int otherwise) const {
    return index < sizes.size() ? sizes[index] : otherwise;
  }

  void ReadMembers(std::string_view text, bool backslash_escapes) {
    bool quoted = false;
    for (size_t at = 0; at < text.size(); ++at) {
      const char c = text[at];
      const char next = at + 1 < text.size() ? text[at + 1] : ',';
      if (!quoted) {
        quoted = c == '\'';
        if (quoted) members.emplace_back();
      } else if (c == '\'' && next != '\'') {
        quoted = false;
      } else if (c == '\'' || (c == '\\' && backslash_escapes)) {
        const size_t known = std::string_view("nr0").find(next);
        members.back() += known == text.npos ? next : std::string_view("\n\r\0", 3)[known];
        ++at;
      } else {
        members.back() += c;
      }
    }
  }
};

Codec Plain(std::string_view type, Codec::Writer write, std::string_view zero) {
  return {.write = write, .type = fmt::format(R"("type":"{}")", type), .zero = std::string(zero)};
}

Codec Named(Codec codec, std::string_view name, std::string_view more = "", int version = 1) {
  codec.naming = fmt::format(R"(,"name":"io.debezium.{}","version":{}{})", name, version, more);
  return codec;
}

Codec Integer(int bits) { return Plain(fmt::format("int{}", bits), WriteVerbatim, "0"); }
Codec Boolean() { return Plain("boolean", WriteBool, "false"); }
Codec Float() { return Plain("float", WriteFloat, "0.0"); }
Codec Double(Codec::Writer write = WriteDouble) { return Plain("double", write, "0.0"); }
Codec Text(Codec::Writer write = WriteString) { return Plain("string", write, R"("")"); }
Codec Json(Codec::Writer write = WriteString) {
  return Named(Plain("string", write, R"("{}")"), "data.Json");
}

Codec Bytes(Codec::Writer write = WriteBytes) {
  Codec codec = Plain("bytes", write, R"("")");
  codec.unavailable.clear();
  AppendBytes(kUnavailable, codec.unavailable);
  return codec;
}

Codec Bits(Codec::Writer write, int length) {
  if (length == 1) return Boolean();
  Codec codec = Bytes(write);
  codec.scale = ((length - 1) / 8) + 1;
  return Named(codec, "data.Bits", fmt::format(R"(,"parameters":{{"length":"{}"}})", length));
}

Codec Choice(std::string_view name, const std::vector<std::string>& members) {
  Codec codec = Text();
  codec.optional_as_item = false;
  return Named(codec, name,
               fmt::format(R"(,"parameters":{{"allowed":{}}})", json::Quoted(Join(members, ","))));
}

Codec Time(std::string_view type, std::string_view name, Codec::Writer write, int scale = 0,
           std::string_view zero = "0") {
  Codec codec = Named(Plain(type, write, zero), fmt::format("time.{}", name));
  codec.scale = scale;
  codec.is_time = true;
  return codec;
}

Codec Date() { return Time("int32", "Date", WriteDate); }
Codec MicroTime() { return Time("int64", "MicroTime", WriteTime, 6); }
Codec Timestamp(int scale) {
  return Time("int64", scale <= 3 ? "Timestamp" : "MicroTimestamp", WriteTimestamp, scale);
}
Codec ZonedTimestamp(int scale) {
  return Time("string", "ZonedTimestamp", WriteZonedTimestamp, scale, R"("1970-01-01T00:00:00Z")");
}

// For a type whose zero is best given as its text.
Codec WithZero(Codec codec, std::string_view text) {
  std::string zero;
  codec.Write(text, zero);
  codec.zero = zero;
  return codec;
}

std::string Member(const Codec& codec, std::string_view name, bool optional = false) {
  return codec.Schema(optional, fmt::format(R"(,"field":"{}")", name));
}

Codec Struct(Codec::Writer write, const std::vector<std::string>& members, std::string_view name,
             std::string_view doc, int version = 1) {
  return Named({.write = write,
                .type = fmt::format(R"("type":"struct","fields":[{}])", Join(members, ",")),
                .zero = "null",
                .unavailable = "null",
                .takes_default = false},
               name, fmt::format(R"(,"doc":"{}")", doc), version);
}

Codec Geometry(Codec::Writer write) {
  const Codec map{.type =
                      fmt::format(R"("type":"map","keys":{0},"values":{0})", Text().Schema(false))};
  return Struct(
      write,
      {Member(Bytes(), "wkb"), Member(Integer(32), "srid", true), Member(map, "extensions", true)},
      "data.geometry.Geometry", "Geometry", 2);
}

Codec Point(Codec::Writer write) {
  return Struct(write,
                {Member(Double(), "x"), Member(Double(), "y"), Member(Bytes(), "wkb", true),
                 Member(Integer(32), "srid", true)},
                "data.geometry.Point", "Geometry (POINT)");
}

// Without a scale, each value has its own.
Codec Number(DecimalMode mode, std::optional<int> scale, int precision) {
  if (mode == DecimalMode::kDouble) return Double();
  if (mode == DecimalMode::kString) {
    const int digits = std::max(scale.value_or(0), 0);
    return WithZero(Text(WriteDecimalText), digits == 0 ? "0" : "0." + std::string(digits, '0'));
  }
  if (!scale) {
    return WithZero(
        Struct(WriteScaleAndUnscaled, {Member(Integer(32), "scale"), Member(Bytes(), "value")},
               "data.VariableScaleDecimal", "Variable scaled decimal"),
        "0");
  }
  Codec codec = Bytes(WriteUnscaled);
  codec.naming = fmt::format(
      R"(,"name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{{"scale":"{}"{}}})",
      *scale, precision == 0 ? "" : fmt::format(R"(,"connect.decimal.precision":"{}")", precision));
  codec.scale = *scale;
  codec.is_unscaled = true;
  return WithZero(codec, "0");
}

Codec Money(DecimalMode mode, int scale) {
  Codec codec = Number(mode, scale, 0);
  codec.item = std::make_shared<Codec>(codec);
  codec.write = WriteMoney;
  codec.scale = scale;
  codec.is_unscaled = codec.takes_default = false;
  return codec;
}

Codec Array(const Codec& item, Codec::Writer write = WriteArray) {
  std::vector<std::string> placeholder{item.unavailable};
  if (item.write == WriteVerbatim) {
    placeholder.clear();
    for (const unsigned char letter : kUnavailable) placeholder.push_back(std::to_string(letter));
  }
  return {.write = write,
          .type = R"("type":"array","items":)" + item.Schema(item.optional_as_item),
          .zero = "[]",
          .unavailable = "[" + Join(placeholder, ",") + "]",
          .takes_default = false,
          .item = std::make_shared<Codec>(item)};
}

std::optional<Codec> PostgresShape(std::string_view name) {
  if (name == "point") return Point(WritePoint);
  if (name == "lseg") return Geometry(WriteSegment);
  if (name == "path") return Geometry(WritePath);
  if (name == "polygon") return Geometry(WritePolygon);
  if (name == "box") {
    Codec codec = Geometry(WriteBox);
    codec.delimiter = ';';
    return codec;
  }
  if (name == "circle") {
    return Struct(WriteCircle, {Member(Point(WritePoint), "center"), Member(Double(), "radius")},
                  "data.geometry.Circle", "Geometry (CIRCLE)");
  }
  if (name != "line") return std::nullopt;
  return Struct(WriteLine, {Member(Double(), "a"), Member(Double(), "b"), Member(Double(), "c")},
                "data.geometry.Line", "Geometry (LINE)");
}

std::optional<Codec> PostgresTime(std::string_view name, int scale) {
  if (name == "date") return Date();
  if (name == "time without time zone") {
    return scale <= 3 ? Time("int32", "Time", WriteTime, scale) : MicroTime();
  }
  if (name == "time with time zone") {
    return WithZero(Time("string", "ZonedTime", WriteZonedTime), "00:00:00+00");
  }
  if (name == "timestamp without time zone") return Timestamp(scale);
  if (name == "timestamp with time zone") {
    return WithZero(ZonedTimestamp(scale), "1970-01-01 00:00:00+00");
  }
  if (name != "interval" && !name.starts_with("interval ")) return std::nullopt;
  return Time("int64", "MicroDuration", WriteInterval);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as arrays of domains of arrays go
Codec PostgresType(std::string_view text, DecimalMode decimals, bool is_item) {
  if (text.ends_with("[]")) {
    return Array(PostgresType(text.substr(0, text.size() - 2), decimals, true));
  }
  const SqlType type(text, false);
  const std::string& name = type.name;
  if (name == "boolean") return Boolean();
  if (name == "smallint") return Integer(16);
  if (name == "integer") return Integer(32);
  if (name == "bigint" || name == "oid") return Integer(64);
  if (name == "real") return Float();
  if (name == "double precision") return Double();
  if (name == "numeric") {
    return Number(decimals, type.sizes.empty() ? std::nullopt : std::optional(type.Size(1, 0)),
                  type.Size(0, 0));
  }
  if (name == "money") return Money(decimals, type.Size(0, 2));
  if (name == "bit" || name == "bit varying")
    return Bits(WritePostgresBits, type.Size(0, INT32_MAX));
  if (name == "bytea") return Bytes(is_item ? WriteHexBytes : WriteBytes);
  if (name == "json" || name == "jsonb") return Json();
  if (name.ends_with(".hstore")) return Json(WriteHstore);
  if (name.ends_with(".ltree")) return Named(Text(), "data.Ltree");
  if (name == "xml") return Named(Text(), "data.Xml");
  if (name == "tsvector") return Named(Text(), "data.Tsvector");
  if (name == "uuid") {
    return WithZero(Named(Text(), "data.Uuid"), "00000000-0000-0000-0000-000000000000");
  }
  if (name == "enum") return Choice("data.Enum", type.members);
  if (const auto time = PostgresTime(name, type.Size(0, 6))) return *time;
  return PostgresShape(name).value_or(Text());
}

Codec MysqlBinary(std::string_view name) {
  if (name == "point") return Point(WriteMysqlPoint);
  if (name == "vector") {
    Codec item = Float();
    item.optional_as_item = false;
    return Named(Array(item, WriteMysqlVector), "data.FloatVector");
  }
  for (const std::string_view end : {"geometry", "point", "linestring", "polygon", "collection"}) {
    if (name.ends_with(end)) return Geometry(WriteMysqlGeometry);
  }
  return Bytes();
}

}  // namespace

std::string Codec::Schema(bool optional, std::string_view more) const {
  return fmt::format(R"({{{},"optional":{}{}{}}})", type, optional, naming, more);
}

Codec MysqlCodec(const Column& column, DecimalMode decimals) {
  SqlType type(column.sql_type, true);
  const std::string name = type.name.substr(0, type.name.find(' '));
  if (column.kind == ValueKind::kBinary) return MysqlBinary(name);
  if (column.kind == ValueKind::kJson) return Json();
  // The bits that it needs with a sign, and without.
  static const std::map<std::string, std::pair<int, int>> kIntegers{{"tinyint", {8, 16}},
                                                                    {"smallint", {16, 32}},
                                                                    {"mediumint", {32, 32}},
                                                                    {"int", {32, 64}},
                                                                    {"bigint", {64, 64}}};
  if (const auto found = kIntegers.find(name); found != kIntegers.end()) {
    const bool is_signed = type.name.find(" unsigned") == std::string::npos;
    return Integer(is_signed ? found->second.first : found->second.second);
  }
  if (name == "decimal") return Number(decimals, type.Size(1, 0), type.Size(0, 10));
  if (name == "float") return type.sizes.size() == 2 ? Double(WriteWidenedFloat) : Float();
  if (name == "double") return Double();
  if (name == "bit") return Bits(WriteMysqlBits, type.Size(0, 1));
  if (name == "year") return Time("int32", "Year", WriteYear);
  if (name == "date") return Date();
  if (name == "time") return MicroTime();
  if (name == "datetime") return Timestamp(type.Size(0, 0));
  if (name == "timestamp") return ZonedTimestamp(type.Size(0, 0));
  if (name != "enum" && name != "set") return Text();
  for (std::string& member : type.members) {
    for (size_t at = member.find(','); at != member.npos; at = member.find(',', at + 2)) {
      member.insert(at, "\\");
    }
  }
  return Choice(name == "enum" ? "data.Enum" : "data.EnumSet", type.members);
}

Codec PostgresCodec(const Column& column, DecimalMode decimals) {
  Codec codec =
      PostgresType(column.base_type.empty() ? column.sql_type : column.base_type, decimals, false);
  if (column.kind == ValueKind::kBinary) codec.takes_default = false;
  return codec;
}

}  // namespace freshet::debezium::encoding
