# Sandboxes and their pager: a library, the program pavo-sandbox, and a Python module.

find_path(PAVO_ZSTD_HEADERS zdict.h)
find_library(PAVO_ZSTD_ARCHIVE libzstd.a)
add_library(zstd_archive INTERFACE)
if(PAVO_ZSTD_HEADERS AND PAVO_ZSTD_ARCHIVE)
  target_include_directories(zstd_archive SYSTEM INTERFACE ${PAVO_ZSTD_HEADERS})
  target_link_libraries(zstd_archive INTERFACE ${PAVO_ZSTD_ARCHIVE})
else()
  set(ZSTD_BUILD_PROGRAMS OFF CACHE BOOL "")
  set(ZSTD_BUILD_SHARED OFF CACHE BOOL "")
  set(ZSTD_BUILD_TESTS OFF CACHE BOOL "")
  FetchContent_Declare(zstd URL https://github.com/facebook/zstd/archive/refs/tags/v1.5.6.tar.gz
    SOURCE_SUBDIR build/cmake DOWNLOAD_EXTRACT_TIMESTAMP OFF)
  FetchContent_MakeAvailable(zstd)
  target_include_directories(zstd_archive SYSTEM INTERFACE ${zstd_SOURCE_DIR}/lib)
  target_link_libraries(zstd_archive INTERFACE libzstd_static)
endif()
find_package(Threads REQUIRED)

file(GLOB_RECURSE sandbox_sources CONFIGURE_DEPENDS src/training/sandbox/*.cpp)
list(FILTER sandbox_sources EXCLUDE REGEX /sandbox/products/)
add_library(sandbox STATIC ${sandbox_sources})
target_include_directories(sandbox PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(sandbox PUBLIC zstd_archive Threads::Threads)

if(PAVO_TESTS)
  file(GLOB sandbox_tests CONFIGURE_DEPENDS tests/training/sandbox/*.cpp)
  add_executable(sandbox_test ${sandbox_tests})
  target_compile_options(sandbox_test PRIVATE -O0)
  target_link_libraries(sandbox_test PRIVATE sandbox GTest::gmock GTest::gtest_main)
  add_test(NAME sandbox COMMAND sandbox_test)
endif()

if(NOT PAVO_PYTHON)
  return()
endif()

add_executable(pavo-sandbox src/training/sandbox/products/main.cpp)
target_link_libraries(pavo-sandbox PRIVATE sandbox)
# Each sandbox has a keeper, in which the relocations of shared libraries would be private pages.
target_link_options(pavo-sandbox PRIVATE -static-libstdc++ -static-libgcc)

nanobind_add_module(_linux NB_SUPPRESS_WARNINGS src/training/sandbox/products/module.cpp)
target_link_libraries(_linux PRIVATE sandbox)
target_link_options(_linux PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(_linux pavo-sandbox)
add_dependencies(_native _linux)

if(SKBUILD)
  install(TARGETS pavo-sandbox _linux DESTINATION pavo/train/_sandbox COMPONENT wheel)
else()
  # So that the package can be imported where it stands.
  add_custom_command(TARGET _linux POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:_linux>
      ${PROJECT_SOURCE_DIR}/python/pavo/train/_sandbox/$<TARGET_FILE_NAME:_linux>
    VERBATIM)
endif()
