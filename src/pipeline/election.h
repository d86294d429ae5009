#pragma once

#include <memory>
#include <thread>

#include "core/source.h"
#include "pipeline/exchange.h"

namespace freshet {

// Decides, by a Lease in the database, which process runs a pipeline. It only keeps processes from
// getting in each other's way: what keeps a deposed one from writing is the sink's fence.
class Election {
 public:
  Election(Source& source, Exchange& exchange) : source_(source), exchange_(exchange) {}

  // Whether this process leads. From then on a thread renews the lease, and clears
  // Exchange::leading() if that fails. Throws as Database does.
  bool Win();

 private:
  void Renew(const std::stop_token& stop);

  Source& source_;
  Exchange& exchange_;
  std::unique_ptr<Lease> lease_;
  std::jthread renewer_;
};

}  // namespace freshet
