option(FRESHET_KURRENTDB "Build the KurrentDB sink's connection, which needs gRPC" ON)

# The one file that reads gRPC's headers. Compiled alone, it is rarely compiled again.
set(channel src/sinks/kurrentdb/channel.cc)
set_property(SOURCE ${channel} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

if(FRESHET_KURRENTDB)
  # gRPC's own CMake package also wants protoc's plugins, and Freshet generates no code.
  foreach(name grpc++ grpc gpr)
    find_library(${name}_LIBRARY ${name} REQUIRED)
    target_link_libraries(freshet_sinks_kurrentdb PRIVATE ${${name}_LIBRARY})
  endforeach()
  target_link_libraries(freshet_sinks_kurrentdb PRIVATE absl::strings absl::synchronization)
else()
  set_property(SOURCE ${channel} PROPERTY COMPILE_DEFINITIONS FRESHET_NO_GRPC)
endif()
