#pragma once

#include "core/endpoint.h"

namespace freshet {

// The `kurrentdb` section, beyond its SinkSection. docs/kurrentdb.md describes each option.
struct KurrentDbConfig {
  Endpoint endpoint;    // Its URL's options have been read into `tls`.
  bool schemas = true;  // Whether keys and values are wrapped as {schema, payload}.
};

}  // namespace freshet
