# Third-party libraries. All but Z3 are compiled into Pavo, from the system's package if there is
# one, and otherwise from a download.

include(FetchContent)

macro(pavo_dependency package oldest repository tag)
  find_package(${package} ${oldest} QUIET)
  if(NOT ${package}_FOUND)
    FetchContent_Declare(${package} SYSTEM
      URL https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz
      DOWNLOAD_EXTRACT_TIMESTAMP OFF)
    FetchContent_MakeAvailable(${package})
  endif()
endmacro()

set(FMT_INSTALL OFF)
pavo_dependency(fmt 9 fmtlib/fmt 9.1.0)
add_library(fmt_headers INTERFACE)
target_include_directories(fmt_headers SYSTEM INTERFACE
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)

pavo_dependency(nlohmann_json 3.10 nlohmann/json v3.11.3)
pavo_dependency(CLI11 2.1 CLIUtils/CLI11 v2.4.2)

pavo_dependency(tomlplusplus 3.3 marzer/tomlplusplus v3.4.0)
add_library(tomlplusplus_headers INTERFACE)
target_include_directories(tomlplusplus_headers SYSTEM INTERFACE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)

find_path(PAVO_SQLITE_HEADERS sqlite3.h)
find_library(PAVO_SQLITE_ARCHIVE libsqlite3.a)
if(PAVO_SQLITE_HEADERS AND PAVO_SQLITE_ARCHIVE)
  add_library(sqlite INTERFACE)
  target_include_directories(sqlite SYSTEM INTERFACE ${PAVO_SQLITE_HEADERS})
  target_link_libraries(sqlite INTERFACE ${PAVO_SQLITE_ARCHIVE})
else()
  enable_language(C)
  FetchContent_Declare(sqlite URL https://www.sqlite.org/2024/sqlite-amalgamation-3460100.zip
    DOWNLOAD_EXTRACT_TIMESTAMP OFF)
  FetchContent_MakeAvailable(sqlite)
  add_library(sqlite STATIC ${sqlite_SOURCE_DIR}/sqlite3.c)
  target_include_directories(sqlite SYSTEM PUBLIC ${sqlite_SOURCE_DIR})
  target_compile_options(sqlite PRIVATE -w)
endif()

if(PAVO_TESTS)
  set(INSTALL_GTEST OFF)
  pavo_dependency(GTest 1.11 google/googletest v1.14.0)
endif()

# Z3 comes from its makers' wheel, `z3-solver`, in the Python environment that builds Pavo.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
    "import importlib.util as u; print(u.find_spec('z3').submodule_search_locations[0])"
  OUTPUT_VARIABLE PAVO_Z3_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_library(z3 SHARED IMPORTED)
set_target_properties(z3 PROPERTIES
  IMPORTED_LOCATION ${PAVO_Z3_DIR}/lib/libz3.so
  INTERFACE_INCLUDE_DIRECTORIES ${PAVO_Z3_DIR}/include)
