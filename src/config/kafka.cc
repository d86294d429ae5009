#include "config/reader.h"

namespace freshet::config {

void ReadKafka(Reader& reader, const Value& value) {
  reader.Fail(value, "this version has no such sink or source", "remove it");
}

}  // namespace freshet::config
