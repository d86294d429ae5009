#include "service/wiring.h"

#include <fmt/core.h>

#include <array>

#include "sinks/history/history_sink.h"
#include "sinks/kafka/kafka_sink.h"
#include "sinks/kurrentdb/kurrentdb_sink.h"
#include "sinks/redis/redis_sink.h"
#include "sinks/search/search_sink.h"
#include "sources/mysql/mysql_source.h"
#include "sources/postgres/postgres_source.h"

namespace freshet {

Error NoDatabase() {
  return {ErrorKind::kConfig, "this needs a database, and the config's `source` is not one",
          "run it with a config whose `source` is mysql:// or postgres://"};
}

std::unique_ptr<Source> MakeSource(const Config& config) {
  if (!config.has_database()) throw NoDatabase();
  const SourceOptions options{config.source, fmt::format("{}_{}", config.name, NameOf(config.sink)),
                              config.publication};
  return config.is_postgres() ? postgres::MakeSource(options) : mysql::MakeSource(options);
}

std::unique_ptr<Sink> OpenSink(const Config& config) {
  // In the order of SinkKind.
  constexpr std::array kOpeners{redis::OpenSink, kafka::OpenSink, search::OpenSink,
                                history::OpenSink, kurrentdb::OpenSink};
  return kOpeners.at(static_cast<size_t>(config.sink))(config);
}

}  // namespace freshet
