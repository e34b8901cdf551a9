# What users get: the `pavo` command and, with PAVO_PYTHON, the Python module.

file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS src/*.h src/*.cpp src/*.hip src/*.py)
add_custom_command(
  OUTPUT identity.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
    -DOUTPUT=${PROJECT_BINARY_DIR}/identity.cpp -P ${CMAKE_CURRENT_LIST_DIR}/WriteIdentity.cmake
  DEPENDS ${all_sources} ${CMAKE_CURRENT_LIST_DIR}/WriteIdentity.cmake
  VERBATIM)
target_sources(pipeline PRIVATE ${PROJECT_BINARY_DIR}/identity.cpp)

file(GLOB resources CONFIGURE_DEPENDS recipes/*.toml docs/*.md)
add_custom_command(
  OUTPUT resources.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${PROJECT_BINARY_DIR}/resources.cpp
    -P ${CMAKE_CURRENT_LIST_DIR}/WriteResources.cmake
  DEPENDS ${resources} ${CMAKE_CURRENT_LIST_DIR}/WriteResources.cmake
  VERBATIM)
target_sources(optimizer PRIVATE ${PROJECT_BINARY_DIR}/resources.cpp)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(pavo ${cli_sources})
target_link_libraries(pavo PRIVATE optimizer CLI11::CLI11)
# Flags, JSON and TOML are slow to optimise, and take no time to run.
set_source_files_properties(src/cli/main.cpp src/cli/json.cpp src/validate/messages.cpp
  src/optimizer/model.cpp src/optimizer/recipe_file.cpp PROPERTIES COMPILE_OPTIONS -O0)

# Without Python: the command, its own copy of Z3, and the package for find_package.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(PavoConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
file(GLOB z3_libraries ${PAVO_Z3_DIR}/lib/libz3.so.*)
set_target_properties(pavo PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/pavo")
install(TARGETS pavo DESTINATION bin COMPONENT native)
install(FILES ${z3_libraries} DESTINATION lib/pavo COMPONENT native)
install(FILES cmake/PavoConfig.cmake ${PROJECT_BINARY_DIR}/PavoConfigVersion.cmake
  DESTINATION lib/cmake/Pavo COMPONENT native)

if(NOT PAVO_PYTHON)
  return()
endif()

execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
file(GLOB binding_sources CONFIGURE_DEPENDS src/bindings/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(_native PRIVATE optimizer graph)
# PyTorch loads other copies of fmt into the same process.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)

# libz3 stays in the z3-solver wheel. pip puts the command in PREFIX/bin and packages under
# PREFIX/lib, or with --target in PREFIX itself.
set(python_folder python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
set(package_folders
  .. ../lib/${python_folder}/site-packages ../lib64/${python_folder}/site-packages
  ../lib/${python_folder}/dist-packages)
list(TRANSFORM package_folders REPLACE ".+" "$ORIGIN/\\0/z3/lib" OUTPUT_VARIABLE z3_folders)
set_property(TARGET pavo APPEND PROPERTY INSTALL_RPATH "${z3_folders}")
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/../z3/lib")

if(SKBUILD)
  install(TARGETS pavo DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  install(TARGETS _native DESTINATION pavo COMPONENT wheel)
endif()
