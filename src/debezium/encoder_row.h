#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/kafka.h"
#include "core/row.h"
#include "core/schema.h"
#include "debezium/encoder_codec.h"

namespace freshet::debezium::encoding {

enum class Image : uint8_t { kOld, kNew };

// Some columns of a table, as the members of a struct.
class RowStruct {
 public:
  RowStruct(const TableSchema& table, const ColumnIds& columns, bool postgres,
            DecimalMode decimals);

  // Their schemas, with commas between them. With `lenient`, each is optional.
  std::string Schemas(bool lenient) const;

  // Appends an object without its closing brace. False if that takes the lenient schemas, as a row
  // does that was logged before its column became NOT NULL.
  bool AppendOpen(Row row, Image image, std::string& out) const;

  // The whole object as Kafka Connect prints it in a header, where a decimal is a number.
  void AppendForHeader(Row row, std::string& out) const;

 private:
  struct Field {
    uint32_t column = 0;
    bool optional = true;
    std::string opening;  // A brace or a comma, the name and a colon.
    std::string ending;   // Of its schema.
    Codec codec;
  };

  static bool AppendAbsent(const Field& field, Cell cell, Image image, std::string& out);

  std::vector<Field> fields_;
};

}  // namespace freshet::debezium::encoding
