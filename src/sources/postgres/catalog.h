#pragma once

#include <string>
#include <utility>

#include "core/schema.h"
#include "sources/postgres/connection.h"

namespace freshet::postgres {

// By the OID of a type that is not a domain.
ValueKind KindOfType(uint32_t base_type);

// Reads the catalog and watches it, since the log says nothing of DDL. Takes no lock on any table.
class CatalogReader {
 public:
  // Fingerprints cover each table's membership of `publication`.
  CatalogReader(Connection& connection, std::string publication)
      : connection_(connection), publication_(std::move(publication)) {}

  Catalog Read();

  // Whether any DDL has been committed since the last Read(), up to `snapshot` at least.
  bool Changed(const std::string& snapshot);

 private:
  Connection& connection_;
  std::string publication_;
  std::string digest_;    // As of the last Read().
  std::string snapshot_;  // One in which the digest was still the same.
};

}  // namespace freshet::postgres
