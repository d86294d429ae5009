#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/schema.h"
#include "sources/postgres/connection.h"

namespace freshet::postgres {

// `pipeline` as part of a slot's name: lower case, short, and different for different pipelines.
std::string ObjectName(const std::string& pipeline);

// The publication that decides which tables the log carries. Freshet's own lists each table that
// stores rows by itself, so that no partition or child is published before it has been vetted.
class Publication {
 public:
  Publication(Connection& connection, std::string name)
      : connection_(connection), name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  // 0 if it does not exist.
  uint32_t Oid();

  // Whether it lists every relation that stores rows of `tables`.
  bool Carries(const TableList& tables);

  // What stops Freshet from making it carry `tables`.
  std::vector<Error> CheckOwn(const TableList& tables);
  // What it lacks for `tables`, when it is not Freshet's to change.
  std::vector<Error> CheckGiven(const TableList& tables);

  // Makes it carry exactly `tables`, and returns the OIDs of the relations that it had to add. The
  // locks that this takes and waits for do not conflict with reading or writing rows.
  std::vector<uint32_t> Match(const TableList& tables);

  // Does nothing if the role does not own it.
  void Comment(const std::string& text);

  void Drop();

 private:
  struct State {
    bool exists = false;
    bool owned = false;
    bool all_operations = false;
    bool has_generated = false;  // Also true where there is no such option.
    bool via_root = false;
  };

  struct Plan {
    State state;
    std::vector<std::string> drop;
    std::map<uint32_t, std::string> add;
  };

  State ReadState();
  Plan MakePlan(const TableList& tables);
  std::string Options() const;
  void Alter(const std::string& action);

  Connection& connection_;
  std::string name_;
};

}  // namespace freshet::postgres
