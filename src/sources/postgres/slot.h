#pragma once

#include <cstdint>
#include <string>

#include "sources/postgres/connection.h"
#include "sources/postgres/position.h"

namespace freshet::postgres {

// A pipeline's replication slot. Slots belong to the whole server, so the name ends in the OID of
// the connection's database.
class Slot {
 public:
  struct State {
    bool exists = false;
    bool usable = false;  // Complete, and not invalidated.
    Lsn confirmed = 0;
    uint64_t retained_bytes = 0;
    Lsn end_of_log = 0;
    bool fails_over = false;  // Standbys keep a copy of it, if they are set to.
  };

  Slot(Connection& connection, const std::string& pipeline);

  // Only lower-case letters, digits and underscores.
  const std::string& name() const { return name_; }

  State Read();

  // Whether all that the slot has yet to send was logged while `publication` existed.
  bool IsYoungerThan(const std::string& publication);

  // Ends the session that holds the slot, if one does. The server would take up to a minute to
  // notice that a reader has died with its machine.
  void Release();

  void Drop();

  // Makes it anew at the place of the slot `original`. Throws kConfig if that is no sound logical
  // slot of this database.
  void CopyFrom(const std::string& original);

 private:
  Connection& connection_;
  std::string name_;
};

// The number that initdb gave this server, which its standbys and file-level copies share.
uint64_t ReadSystemId(Connection& replication);

}  // namespace freshet::postgres
