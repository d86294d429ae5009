cmake_minimum_required(VERSION 3.25)
project(freshet VERSION 0.3.0 LANGUAGES CXX)

option(FRESHET_TESTS "Build the unit tests" OFF)
option(FRESHET_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
set(FRESHET_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)

# Lowest layer first. A folder may include only the folders that it links here.
freshet_library(core LINKS fmt::fmt spdlog::spdlog PkgConfig::xxhash PkgConfig::curl
                           absl::strings OpenSSL::Crypto)
freshet_library(redis LINKS freshet_core OpenSSL::SSL)
freshet_library(config LINKS freshet_core yaml-cpp)
freshet_library(views LINKS freshet_config simdjson::simdjson OpenSSL::Crypto)
freshet_library(sources/mysql LINKS freshet_core PkgConfig::mariadb PkgConfig::zstd ZLIB::ZLIB
                                    PkgConfig::isal OpenSSL::SSL)
freshet_library(sources/postgres LINKS freshet_core PkgConfig::pq OpenSSL::SSL)
freshet_library(debezium LINKS freshet_views)
freshet_library(kafka LINKS freshet_config PkgConfig::rdkafka)
freshet_library(sinks LINKS freshet_views)
freshet_library(sinks/redis LINKS freshet_sinks freshet_debezium freshet_redis PkgConfig::isal
                                  absl::flat_hash_map)
freshet_library(sinks/kafka LINKS freshet_sinks freshet_debezium freshet_kafka)
freshet_library(sinks/search LINKS freshet_sinks absl::flat_hash_map absl::strings)
freshet_library(sinks/history LINKS freshet_sinks SQLite::SQLite3 absl::flat_hash_map)
freshet_library(sinks/kurrentdb LINKS freshet_sinks freshet_debezium absl::flat_hash_map)
freshet_library(pipeline LINKS freshet_sinks absl::flat_hash_map absl::flat_hash_set)
freshet_library(gateway/proxy LINKS freshet_config freshet_redis absl::flat_hash_map
                                    absl::node_hash_map Threads::Threads)
freshet_library(gateway/reads LINKS freshet_gateway_proxy freshet_pipeline)
freshet_library(gateway/aside LINKS freshet_gateway_reads)
freshet_library(gateway/writes LINKS freshet_gateway_reads)
freshet_library(gateway LINKS freshet_gateway_aside freshet_gateway_reads freshet_gateway_writes)
freshet_library(relay LINKS freshet_pipeline freshet_debezium freshet_kafka)
freshet_library(service LINKS freshet_relay freshet_sinks_history freshet_sinks_kafka
                              freshet_sinks_kurrentdb freshet_sinks_redis freshet_sinks_search
                              freshet_sources_mysql freshet_sources_postgres)
freshet_library(connect LINKS freshet_service)
freshet_library(http LINKS freshet_connect freshet_gateway Boost::headers)
freshet_library(cli LINKS freshet_http)

add_executable(freshet src/main.cc)
target_link_libraries(freshet PRIVATE freshet_cli)

include(cmake/console.cmake)
include(cmake/kurrentdb.cmake)
include(cmake/install.cmake)
