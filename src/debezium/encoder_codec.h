#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "config/kafka.h"
#include "core/schema.h"
#include "debezium/names.h"
#include "views/json.h"

// How each column type is described in a record's schema, and written in its payload.
namespace freshet::debezium::encoding {

struct Codec {
  // Appends the JSON for a cell's text. False, with nothing appended, for a value that the type in
  // the record cannot hold: a zero date, or NaN as a precise decimal.
  using Writer = bool (*)(const Codec& codec, std::string_view text, std::string& out);

  Writer write = nullptr;
  std::string type;    // The members of its schema that come before `optional`,
  std::string naming;  // and those that follow it, each after a comma.
  std::string zero;    // What stands in a field that cannot be null, when there is no value.
  std::string unavailable = json::Quoted(kUnavailable);  // For a hole in a new row.
  int scale = 0;             // A decimal's, the digits of a second, or the bytes of a MySQL BIT.
  bool is_time = false;      // A value that does not fit is `zero` where it cannot be null.
  bool is_unscaled = false;  // A decimal that is written as bytes.
  bool takes_default = true;
  bool optional_as_item = true;
  char delimiter = ',';  // Between the items of an array of it.
  std::shared_ptr<const Codec> item;

  bool Write(std::string_view text, std::string& out) const { return write(*this, text, out); }

  // `more` is further members, each after a comma.
  std::string Schema(bool optional, std::string_view more = "") const;
};

Codec MysqlCodec(const Column& column, DecimalMode decimals);
Codec PostgresCodec(const Column& column, DecimalMode decimals);

}  // namespace freshet::debezium::encoding
