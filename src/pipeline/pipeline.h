#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "config/config.h"
#include "core/source.h"
#include "pipeline/exchange.h"
#include "sinks/sink.h"

namespace freshet {

struct Footing;

// One source and one sink, on a thread of their own from construction to destruction. It runs one
// Session after another, and decides what each failure means. While another process with the same
// name leads, it stands by.
class Pipeline {
 public:
  using SinkOpener = std::function<std::unique_ptr<Sink>()>;
  // Hears, on the pipeline's thread, of a mistake that kept it from ever starting. It has then
  // ended, and has written nothing. Later failures only stall it until they are cured.
  using Refusal = std::function<void(const Error&)>;

  // `config` and `source` must outlive it.
  Pipeline(const Config& config, Source& source, SinkOpener open_sink, Refusal refused);
  ~Pipeline();
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  // Separate from construction, so that whoever answers for this process can be set up first.
  void Start();

  // Random; it names this process in stamps.
  uint64_t id() const { return id_; }
  Exchange& exchange() { return exchange_; }

 private:
  void Run();
  void RunSession();
  bool StandBy(Sink& sink, const Checkpoint& stored);
  void LearnDormantKeys(const Checkpoint& stored);
  void Prepare(Footing& footing);
  void Announce(const Plan& plan);
  bool Recover(const Error& error);

  const Config& config_;
  Source& source_;
  SinkOpener open_sink_;
  Refusal refused_;
  uint64_t id_;
  Exchange exchange_;

  bool started_ = false;
  bool log_lost_ = false;
  std::set<std::string> owned_;  // Patterns, remembered in case the sink loses the checkpoint.
  std::set<std::string> announced_;
  std::string last_failure_;
  std::thread thread_;
};

}  // namespace freshet
