# The object file that `pavo export` fills in: src/launcher with all that it needs of the runtime.
# Only one symbol stays global, so that a program can link any number of exported kernels.

pavo_stage(launcher runtime)
pavo_embed(launcher interface.h)

set(launcher_object ${PROJECT_BINARY_DIR}/launcher.o)
set(launcher_parts launcher runtime sim target ir algebra base)
list(TRANSFORM launcher_parts REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE launcher_archives)
add_custom_command(
  OUTPUT ${launcher_object}
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation --gc-sections -u pavo_launch_exported
    -o ${launcher_object} --start-group ${launcher_archives} --end-group
  COMMAND ${CMAKE_OBJCOPY} --keep-global-symbol=pavo_launch_exported --strip-unneeded
    ${launcher_object}
  DEPENDS ${launcher_parts}
  VERBATIM)

target_link_libraries(pavo PRIVATE launcher)
target_include_directories(pavo PRIVATE ${PROJECT_BINARY_DIR}/embedded)
set_source_files_properties(src/cli/export_object.cpp PROPERTIES
  OBJECT_DEPENDS ${launcher_object}
  COMPILE_DEFINITIONS PAVO_LAUNCHER_OBJECT="${launcher_object}")
