#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "core/event.h"
#include "core/schema.h"

// What a record says of its event besides the rows: the operation, the times and `source`.
namespace freshet::debezium::encoding {

// Those that differ between the events of one table.
enum class Fact : uint8_t {
  kOp,
  kDeleted,
  kNowMs,
  kNowUs,
  kNowNs,
  kCommitMs,
  kCommitUs,
  kCommitNs,
  kSnapshot,
  kSequence,
  kServerId,
  kTransaction,
  kFile,
  kOffset,
  kRow,
  kThread,
  kConstant,
};

struct FactField {
  std::string name;
  std::string type;
  bool optional = true;
  Fact fact = Fact::kConstant;
  std::string constant = "null";  // JSON.

  std::string Schema() const;
};

std::vector<FactField> SourceFields(const Config& config, const TableSchema& table,
                                    const std::string& prefix);
std::vector<FactField> TransactionFields();
std::vector<FactField> EnvelopeFields();  // Those after `transaction`.

// Text with facts in it. What a transaction's events share is printed once for them all.
class FactText {
 public:
  explicit FactText(bool postgres) : postgres_(postgres) {}

  void Add(std::string_view literal) { parts_.back().literal += literal; }
  void AddMembers(const std::vector<FactField>& fields);  // With commas between them.

  void Append(const Event& event, std::string& out);

 private:
  struct Part {
    std::string literal;
    Fact fact = Fact::kConstant;  // Follows it.
  };

  std::string& Text(Fact fact) { return texts_.at(static_cast<size_t>(fact)); }
  bool Refresh(const Event& event);  // Whether any of `texts_` has changed.
  void SetTransaction(const Event& event, const Origin& origin);
  void Render(const Event& event, std::string& out);
  void SetTimes(Fact milliseconds, int64_t time_us);

  bool postgres_;
  std::vector<Part> parts_{1};
  // What `texts_` were printed for.
  std::optional<EventOp> op_;
  int64_t tick_ = 0;
  uint64_t offset_ = 0;
  int64_t commit_time_us_ = 0;
  std::string transaction_;
  std::array<std::string, static_cast<size_t>(Fact::kConstant) + 1> texts_;
  std::string snapshot_;  // The whole text for a snapshot's rows, which have no facts of their own.
};

}  // namespace freshet::debezium::encoding
