#pragma once

#include <functional>
#include <memory>

#include "core/source.h"
#include "core/writer.h"

namespace freshet::gateway {

// Runs transactions on one connection, which it makes when needed. For one thread.
class Transactor {
 public:
  explicit Transactor(Source& source) : source_(source) {}

  // Runs `body` and commits. If that throws, nothing was committed, unless in_doubt(). `body` is
  // run again where that is safe and may help, as when a connection that was idle has died.
  void Run(bool patient, const std::function<void(Writer&)>& body);

  // For calls outside a transaction.
  void Use(const std::function<void(Writer&)>& use);

  // Whether the last Run() lost its connection during COMMIT.
  bool in_doubt() const { return in_doubt_; }

 private:
  Source& source_;
  std::unique_ptr<Writer> writer_;
  bool in_doubt_ = false;
};

}  // namespace freshet::gateway
