# Builds the console and the OpenAPI file into the binary.
find_file(FRESHET_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED
          DOC "Chart.js 3, as in Debian's libjs-chart.js")
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

file(GLOB console_files CONFIGURE_DEPENDS console/*.html console/*.css console/*.js console/*.svg)
list(APPEND console_files ${FRESHET_CHART_JS} ${PROJECT_SOURCE_DIR}/src/http/openapi.yaml)
set(embedded ${PROJECT_BINARY_DIR}/embedded_files.cc)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${console_files}" -DOUTPUT=${embedded} -P
          ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  DEPENDS ${console_files} ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  COMMENT "Embedding the console"
  VERBATIM)

# A library of its own, so that a change to the page compiles nothing else.
add_library(freshet_console STATIC ${embedded})
target_include_directories(freshet_console PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(freshet_console PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(freshet_http PRIVATE freshet_console PkgConfig::prometheus)
