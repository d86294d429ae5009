#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "debezium/encoder_codec.h"

// Each Write function is a Codec::Writer. None allocates, once `out` has grown.
namespace freshet::debezium::encoding {

void AppendInteger(int64_t number, std::string& out);
void AppendBytes(std::string_view bytes, std::string& out);
// As Java prints them. NaN and the infinities are strings.
void AppendReal(double number, std::string& out);
void AppendReal(float number, std::string& out);

// encoder_numbers.cc
bool WriteVerbatim(const Codec& codec, std::string_view text, std::string& out);
bool WriteYear(const Codec& codec, std::string_view text, std::string& out);
bool WriteBool(const Codec& codec, std::string_view text, std::string& out);
bool WriteFloat(const Codec& codec, std::string_view text, std::string& out);
bool WriteWidenedFloat(const Codec& codec, std::string_view text, std::string& out);
bool WriteDouble(const Codec& codec, std::string_view text, std::string& out);
bool WriteUnscaled(const Codec& codec, std::string_view text, std::string& out);
bool WriteScaleAndUnscaled(const Codec& codec, std::string_view text, std::string& out);
bool WriteDecimalText(const Codec& codec, std::string_view text, std::string& out);
bool WriteMoney(const Codec& codec, std::string_view text, std::string& out);  // By its `item`.
bool WriteMysqlBits(const Codec& codec, std::string_view text, std::string& out);
bool WritePostgresBits(const Codec& codec, std::string_view text, std::string& out);

// encoder_times.cc. A time or a timestamp is in milliseconds if its `scale` is at most 3.
bool WriteDate(const Codec& codec, std::string_view text, std::string& out);
bool WriteTime(const Codec& codec, std::string_view text, std::string& out);
bool WriteTimestamp(const Codec& codec, std::string_view text, std::string& out);
bool WriteZonedTime(const Codec& codec, std::string_view text, std::string& out);
bool WriteZonedTimestamp(const Codec& codec, std::string_view text, std::string& out);
bool WriteInterval(const Codec& codec, std::string_view text, std::string& out);

// encoder_shapes.cc
bool WriteMysqlGeometry(const Codec& codec, std::string_view text, std::string& out);
bool WriteMysqlPoint(const Codec& codec, std::string_view text, std::string& out);
bool WriteMysqlVector(const Codec& codec, std::string_view text, std::string& out);
bool WritePoint(const Codec& codec, std::string_view text, std::string& out);
bool WriteCircle(const Codec& codec, std::string_view text, std::string& out);
bool WriteLine(const Codec& codec, std::string_view text, std::string& out);
bool WriteBox(const Codec& codec, std::string_view text, std::string& out);
bool WriteSegment(const Codec& codec, std::string_view text, std::string& out);
bool WritePath(const Codec& codec, std::string_view text, std::string& out);
bool WritePolygon(const Codec& codec, std::string_view text, std::string& out);

// encoder_texts.cc
bool WriteString(const Codec& codec, std::string_view text, std::string& out);
bool WriteBytes(const Codec& codec, std::string_view text, std::string& out);
bool WriteHexBytes(const Codec& codec, std::string_view text, std::string& out);
bool WriteArray(const Codec& codec, std::string_view text, std::string& out);
bool WriteHstore(const Codec& codec, std::string_view text, std::string& out);

// Escapes the JSON in `out`, from `start` on, byte for byte as Kafka Connect does.
void EscapeAsConnect(std::string& out, size_t start);

}  // namespace freshet::debezium::encoding
