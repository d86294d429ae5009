#pragma once

#include <string>

#include "sources/postgres/connection.h"

namespace freshet::postgres {

// Tells whether DDL has been committed, since the log does not. Takes no lock on any table.
class CatalogWatch {
 public:
  explicit CatalogWatch(Connection& connection) : connection_(connection) {}

  // A query for one value, which DDL changes and VACUUM and ANALYZE do not.
  std::string DigestSql() const;

  // Starts from a catalog that was read in the same snapshot as `digest`. The value of the SQL
  // expression `extra`, which was `extra_value`, is watched too.
  void Reset(std::string digest, std::string extra, std::string extra_value);

  // Whether anything has changed since, up to `snapshot` at least. It reads the large catalogs only
  // if the server has announced a change to some table.
  bool Changed(const std::string& snapshot);

 private:
  void PrepareTripwire();

  Connection& connection_;
  std::string digest_;
  std::string extra_;
  std::string extra_value_;
  std::string snapshot_;  // One in which the digest was still the same.
  std::string tripwire_;  // Its value just before that. Empty if it is yet to be prepared.
  bool prepared_ = false;
};

}  // namespace freshet::postgres
