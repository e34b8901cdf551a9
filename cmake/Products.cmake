# What users get: the `pavo` command.

file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS src/*.h src/*.cpp)
add_custom_command(
  OUTPUT identity.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
    -DOUTPUT=${PROJECT_BINARY_DIR}/identity.cpp -P ${CMAKE_CURRENT_LIST_DIR}/WriteIdentity.cmake
  DEPENDS ${all_sources} ${CMAKE_CURRENT_LIST_DIR}/WriteIdentity.cmake
  VERBATIM)
target_sources(pipeline PRIVATE ${PROJECT_BINARY_DIR}/identity.cpp)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(pavo ${cli_sources})
target_link_libraries(pavo PRIVATE search nlohmann_json::nlohmann_json CLI11::CLI11)
# Parsing flags and spelling JSON are slow to optimise, and take no time to run.
set_source_files_properties(src/cli/main.cpp src/cli/json.cpp PROPERTIES COMPILE_OPTIONS -O0)
