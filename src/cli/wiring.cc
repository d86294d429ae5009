#include "cli/wiring.h"

#include "sinks/redis/redis_sink.h"
#include "sources/mysql/mysql_source.h"
#include "sources/postgres/postgres_source.h"

namespace freshet::cli {

std::unique_ptr<Source> MakeSource(const Config& config) {
  const SourceOptions options{config.source, config.name + "_redis", config.publication};
  return config.is_postgres() ? postgres::MakeSource(options) : mysql::MakeSource(options);
}

Deployment::Deployment(const Config& config, Pipeline::Refusal refused)
    : source(MakeSource(config)),
      pipeline(
          config, *source, [&config] { return redis::OpenSink(config); }, std::move(refused)),
      control(config, pipeline) {}

}  // namespace freshet::cli
