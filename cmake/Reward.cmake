# The reward for candidate programs: the analysis of Python, `pavo reward`, and a Python module.

set(reward_root ${PROJECT_SOURCE_DIR}/src/training/reward)
target_sources(pavo PRIVATE src/cli/training/reward.cpp ${reward_root}/kernel.cpp)
set_source_files_properties(src/cli/training/reward.cpp ${reward_root}/taint/rules_file.cpp
  PROPERTIES COMPILE_OPTIONS -O0)

if(NOT PAVO_PYTHON)
  return()
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${reward_root}/rules.toml)
file(READ ${reward_root}/rules.toml contents)
file(CONFIGURE OUTPUT embedded/training/reward/rules.inc CONTENT "R\"text(@contents@)text\"" @ONLY)

file(GLOB reward_sources CONFIGURE_DEPENDS ${reward_root}/ssa/*.cpp ${reward_root}/taint/*.cpp)
nanobind_add_module(_analysis NOMINSIZE NB_SUPPRESS_WARNINGS
  ${reward_sources} ${reward_root}/program.cpp ${reward_root}/reply.cpp
  ${reward_root}/python/module.cpp)
target_include_directories(_analysis PRIVATE ${PROJECT_BINARY_DIR}/embedded)
target_link_libraries(_analysis PRIVATE syntax tomlplusplus_headers)
# -O2 takes far longer to build, and a file is analysed in under a millisecond as it is.
target_compile_options(_analysis PRIVATE -O1)
target_link_options(_analysis PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(_native _analysis)

if(SKBUILD)
  install(TARGETS _analysis DESTINATION pavo/train COMPONENT wheel)
else()
  # So that the package can be imported where it stands.
  add_custom_command(TARGET _analysis POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:_analysis>
      ${PROJECT_SOURCE_DIR}/python/pavo/train/$<TARGET_FILE_NAME:_analysis>
    VERBATIM)
endif()
