#include "debezium/encoder.h"

namespace freshet::debezium {

Encoder::Encoder(const Config&, const View&, Format) {}
std::string Encoder::topic() const { return {}; }
void Encoder::AppendKey(Row, std::string&) {}
void Encoder::AppendValue(const Event&, std::string&) {}

}  // namespace freshet::debezium
