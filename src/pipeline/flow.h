#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "pipeline/exchange.h"
#include "sinks/sink.h"

namespace freshet {

// What feeds one sink, on threads of its own from Start() to destruction.
class Flow {
 public:
  using SinkOpener = std::function<std::unique_ptr<Sink>(const Config&)>;
  // Hears, on the flow's thread, of a mistake that kept it from ever starting. It has then ended,
  // and has written nothing. Later failures only stall it until they are cured.
  using Refusal = std::function<void(const Error&)>;

  virtual ~Flow() = default;

  // Separate from construction, so that whoever answers for this process can be set up first.
  virtual void Start() = 0;

  // A result of Config::For().
  virtual const Config& config() const = 0;
  // Random; it names this process in stamps.
  virtual uint64_t id() const = 0;
  virtual Exchange& exchange() = 0;
};

}  // namespace freshet
