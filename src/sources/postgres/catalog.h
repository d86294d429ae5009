#pragma once

#include <string>
#include <utility>

#include "core/schema.h"
#include "sources/postgres/catalog_watch.h"
#include "sources/postgres/connection.h"
#include "sources/postgres/lineage.h"

namespace freshet::postgres {

// By the OID of a type that is not a domain.
ValueKind KindOfType(uint32_t base_type);

// Reads the catalog and watches it, since the log says nothing of DDL. Takes no lock on any table.
class CatalogReader {
 public:
  // Fingerprints cover each table's membership of `publication`.
  CatalogReader(Connection& connection, std::string publication, bool owns_publication)
      : connection_(connection),
        publication_(std::move(publication)),
        owns_publication_(owns_publication) {}

  Catalog Read();
  // As of the last Read().
  const Lineage& lineage() const { return lineage_; }

  // Whether any DDL has been committed since the last Read(), up to `snapshot` at least.
  bool Changed(const std::string& snapshot) { return watch_.Changed(snapshot); }

 private:
  Connection& connection_;
  std::string publication_;
  bool owns_publication_;
  Lineage lineage_;
  CatalogWatch watch_{connection_};
};

}  // namespace freshet::postgres
