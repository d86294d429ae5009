cmake_minimum_required(VERSION 3.25)
project(freshet VERSION 0.1.0 LANGUAGES CXX)

option(FRESHET_TESTS "Build the unit tests" OFF)
option(FRESHET_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
set(FRESHET_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)

# Lowest layer first. A folder may include only the folders that it links here.
freshet_library(core LINKS fmt::fmt spdlog::spdlog PkgConfig::xxhash PkgConfig::curl)
freshet_library(redis LINKS freshet_core)
freshet_library(config LINKS freshet_core yaml-cpp)
freshet_library(views LINKS freshet_config simdjson::simdjson OpenSSL::Crypto)
freshet_library(sources/mysql LINKS freshet_core PkgConfig::mariadb PkgConfig::zstd ZLIB::ZLIB)
freshet_library(sources/postgres LINKS freshet_core PkgConfig::pq)
freshet_library(sinks LINKS freshet_views)
freshet_library(sinks/redis LINKS freshet_sinks freshet_redis PkgConfig::isal)
freshet_library(pipeline LINKS freshet_sinks absl::flat_hash_map absl::flat_hash_set)
freshet_library(gateway/proxy LINKS freshet_config freshet_redis absl::flat_hash_map
                                    absl::node_hash_map OpenSSL::Crypto Threads::Threads)
freshet_library(gateway/reads LINKS freshet_gateway_proxy freshet_pipeline)
freshet_library(gateway/aside LINKS freshet_gateway_reads)
freshet_library(gateway/writes LINKS freshet_gateway_reads)
freshet_library(gateway LINKS freshet_gateway_aside freshet_gateway_reads freshet_gateway_writes)
freshet_library(http LINKS freshet_pipeline PkgConfig::httplib)
freshet_library(cli LINKS freshet_gateway freshet_http freshet_sinks_redis freshet_sources_mysql
                          freshet_sources_postgres)

add_executable(freshet src/main.cc)
target_link_libraries(freshet PRIVATE freshet_cli)
install(TARGETS freshet)
