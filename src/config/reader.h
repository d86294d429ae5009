#pragma once

#include <yaml-cpp/yaml.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "core/text.h"

// What the parts of the config reader share. Everything here throws kConfig with the line.
namespace freshet::config {

// A node, with what an error needs: the option that it belongs to, and its line.
struct Value {
  YAML::Node node;
  std::string option;
  int line = 0;
};

struct Option {
  std::string_view name;
  std::function<void(const Value&)> read;
};

using Options = std::vector<Option>;

class Reader {
 public:
  explicit Reader(Config& config) : config_(config) {}

  Config& config() { return config_; }

  [[noreturn]] void Fail(const Value& at, const std::string& cause, const std::string& cure) const {
    throw config_.ErrorAt(at.line, cause, cure);
  }

  // Runs `parse`, and gives its error the value's line.
  template <typename Parse, typename Input>
  auto At(const Value& value, const Parse& parse, const Input& input) const {
    try {
      return parse(input);
    } catch (const Error& error) {
      Fail(value, "`" + value.option + "`: " + error.cause(), error.cure());
    }
  }

  template <typename Parse>
  auto Parsed(const Value& value, const Parse& parse) const {
    return At(value, parse, std::string(Trim(Text(value))));
  }

  std::string Text(const Value& value) const;
  Name NameOf(const Value& value) const { return {std::string(Trim(Text(value))), value.line}; }
  size_t Choice(const Value& value, const std::vector<std::string>& words) const;
  bool Flag(const Value& value) const;
  uint64_t Count(const Value& value) const;  // Above zero.
  Consistency Level(const Value& value) const;

  // A single value stands for a list of one.
  std::vector<Value> Items(const Value& value, bool null_is_item = false);
  std::vector<Value> Members(const Value& value);
  std::vector<Name> Names(const Value& value);
  void ReadOptions(const Value& value, const Options& options);

  // Reads a map that has `options` beside `user`, `password`, `password_file` and `tls`, and
  // `address_option`, whose text `parse` reads. A single value stands for that option.
  Endpoint ReadEndpoint(const Value& value,
                        const std::function<Endpoint(const std::string&)>& parse,
                        Options options = {}, std::string_view address_option = "url");
  // `on`, or a map of files.
  Tls ReadTls(const Value& value);
  // `off`, or {rate: N}.
  BackfillRule ReadBackfill(const Value& value);

 private:
  void Tally(const Value& value);
  void TallyText(const Value& value, size_t bytes) const;

  Config& config_;
  size_t values_ = 0;
  mutable size_t text_bytes_ = 0;
};

// In entries.cc: `table`, `columns`, `where` and `embed`, which say what a row or document holds.
Options ContentOptions(Reader& reader, KeyEntry& entry);
void CheckContent(const Reader& reader, const Value& value, const KeyEntry& entry);
void ReadKeys(Reader& reader, const Value& value);
void ReadInvalidations(Reader& reader, const Value& value);
// A list of tables, or "*", for a sink of events.
std::vector<KeyEntry> ReadEventTables(Reader& reader, const Value& value);

// Each reads one top-level option into the reader's config, in the file of that name.
void ReadSource(Reader& reader, const Value& value);
void ReadKafkaSource(Reader& reader, const Value& value);
void ReadRedis(Reader& reader, const Value& value);
void ReadKafka(Reader& reader, const Value& value);
void ReadSearch(Reader& reader, const Value& value);
void ReadHistory(Reader& reader, const Value& value);
void ReadKurrentDb(Reader& reader, const Value& value);

}  // namespace freshet::config
