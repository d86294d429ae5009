#pragma once

#include <memory>

#include "cli/control.h"
#include "config/config.h"
#include "core/source.h"
#include "pipeline/pipeline.h"

namespace freshet::cli {

std::unique_ptr<Source> MakeSource(const Config& config);

// The Redis pipeline, and what answers for it on the control channel. It does not run until
// `pipeline.Start()`.
struct Deployment {
  Deployment(const Config& config, Pipeline::Refusal refused);

  std::unique_ptr<Source> source;
  Pipeline pipeline;
  ControlServer control;
};

}  // namespace freshet::cli
