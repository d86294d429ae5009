#include <bit>
#include <cstring>
#include <span>
#include <vector>

#include "core/text.h"
#include "debezium/encoder_values.h"

namespace freshet::debezium::encoding {
namespace {

// Well-known binary and MySQL's own forms are copied to and from memory as they are.
static_assert(std::endian::native == std::endian::little);

enum class WkbType : uint8_t { kPoint = 1, kLineString, kPolygon };

constexpr size_t kSridBytes = 4;
constexpr size_t kWkbHeaderBytes = 5;

template <typename T>
T Load(std::string_view bytes, size_t at) {
  T value{};
  std::memcpy(&value, &bytes[at], sizeof value);
  return value;
}

template <typename T>
void Store(T value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Those of a PostgreSQL shape, in order. Valid until the next call.
std::vector<double>& NumbersIn(std::string_view text) {
  thread_local std::vector<double> numbers;
  numbers.clear();
  while (!text.empty()) {
    const std::string_view word = text.substr(0, text.find_first_of("()[]{}<>,"));
    if (const auto number = ParseNumber<double>(word)) numbers.push_back(*number);
    text.remove_prefix(std::max<size_t>(word.size(), 1));
  }
  return numbers;
}

std::string_view WkbOf(WkbType type, std::span<const double> coordinates) {
  thread_local std::string wkb;
  wkb.assign(1, '\1');
  Store(static_cast<uint32_t>(type), wkb);
  if (type == WkbType::kPolygon) Store(uint32_t{1}, wkb);
  if (type != WkbType::kPoint) Store(static_cast<uint32_t>(coordinates.size() / 2), wkb);
  for (const double coordinate : coordinates) Store(coordinate, wkb);
  return wkb;
}

void AppendWkbAndSrid(std::string_view wkb, uint32_t srid, std::string& out) {
  out += R"("wkb":)";
  AppendBytes(wkb, out);
  out += R"(,"srid":)";
  if (srid == 0) {
    out += "null";
  } else {
    AppendInteger(srid, out);
  }
}

bool AppendGeometry(std::string_view wkb, uint32_t srid, std::string_view extensions,
                    std::string& out) {
  out += '{';
  AppendWkbAndSrid(wkb, srid, out);
  out.append(R"(,"extensions":)").append(extensions) += '}';
  return true;
}

bool AppendPoint(std::string_view wkb, uint32_t srid, std::string& out) {
  if (wkb.size() != kWkbHeaderBytes + (2 * sizeof(double))) return false;
  out += R"({"x":)";
  AppendReal(Load<double>(wkb, kWkbHeaderBytes), out);
  out += R"(,"y":)";
  AppendReal(Load<double>(wkb, kWkbHeaderBytes + sizeof(double)), out);
  out += ',';
  AppendWkbAndSrid(wkb, srid, out);
  out += '}';
  return true;
}

}  // namespace

bool WriteMysqlGeometry(const Codec& /*codec*/, std::string_view text, std::string& out) {
  return text.size() > kSridBytes &&
         AppendGeometry(text.substr(kSridBytes), Load<uint32_t>(text, 0), "null", out);
}

bool WriteMysqlPoint(const Codec& /*codec*/, std::string_view text, std::string& out) {
  return text.size() > kSridBytes &&
         AppendPoint(text.substr(kSridBytes), Load<uint32_t>(text, 0), out);
}

bool WriteMysqlVector(const Codec& /*codec*/, std::string_view text, std::string& out) {
  out += '[';
  for (size_t at = 0; at + sizeof(float) <= text.size(); at += sizeof(float)) {
    if (at > 0) out += ',';
    AppendReal(Load<float>(text, at), out);
  }
  out += ']';
  return true;
}

bool WritePoint(const Codec& /*codec*/, std::string_view text, std::string& out) {
  return AppendPoint(WkbOf(WkbType::kPoint, NumbersIn(text)), 0, out);
}

bool WriteCircle(const Codec& /*codec*/, std::string_view text, std::string& out) {
  const std::span<const double> numbers = NumbersIn(text);
  if (numbers.size() != 3) return false;
  out += R"({"center":)";
  AppendPoint(WkbOf(WkbType::kPoint, numbers.first(2)), 0, out);
  out += R"(,"radius":)";
  AppendReal(numbers[2], out);
  out += '}';
  return true;
}

bool WriteLine(const Codec& /*codec*/, std::string_view text, std::string& out) {
  const std::vector<double>& numbers = NumbersIn(text);
  if (numbers.size() != 3) return false;
  out += R"({"a":)";
  AppendReal(numbers[0], out);
  out += R"(,"b":)";
  AppendReal(numbers[1], out);
  out += R"(,"c":)";
  AppendReal(numbers[2], out);
  out += '}';
  return true;
}

bool WriteBox(const Codec& /*codec*/, std::string_view text, std::string& out) {
  std::vector<double>& n = NumbersIn(text);
  if (n.size() != 4) return false;
  n = {n[0], n[1], n[0], n[3], n[2], n[3], n[2], n[1], n[0], n[1]};
  return AppendGeometry(WkbOf(WkbType::kPolygon, n), 0, R"({"type":"box"})", out);
}

bool WriteSegment(const Codec& /*codec*/, std::string_view text, std::string& out) {
  return AppendGeometry(WkbOf(WkbType::kLineString, NumbersIn(text)), 0, R"({"type":"lseg"})", out);
}

bool WritePath(const Codec& /*codec*/, std::string_view text, std::string& out) {
  return AppendGeometry(WkbOf(WkbType::kLineString, NumbersIn(text)), 0,
                        text.starts_with('[') ? R"({"type":"path","closed":"false"})"
                                              : R"({"type":"path","closed":"true"})",
                        out);
}

bool WritePolygon(const Codec& /*codec*/, std::string_view text, std::string& out) {
  std::vector<double>& ring = NumbersIn(text);
  if (ring.size() < 2) return false;
  if (ring[0] != ring[ring.size() - 2] || ring[1] != ring.back()) {
    ring.insert(ring.end(), {ring[0], ring[1]});
  }
  return AppendGeometry(WkbOf(WkbType::kPolygon, ring), 0, R"({"type":"polygon"})", out);
}

}  // namespace freshet::debezium::encoding
