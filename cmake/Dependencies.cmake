# Third-party libraries. All but Z3 are compiled into Pavo.

find_package(fmt 9 REQUIRED)
add_library(fmt_headers INTERFACE)
target_include_directories(fmt_headers SYSTEM INTERFACE
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)

find_package(nlohmann_json 3.10 REQUIRED)
add_library(json ALIAS nlohmann_json::nlohmann_json)

# Z3 comes from its makers' wheel, `z3-solver`, in the Python environment that builds Pavo.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
    "import importlib.util as u; print(u.find_spec('z3').submodule_search_locations[0])"
  OUTPUT_VARIABLE PAVO_Z3_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_library(z3 SHARED IMPORTED)
set_target_properties(z3 PROPERTIES
  IMPORTED_LOCATION ${PAVO_Z3_DIR}/lib/libz3.so
  INTERFACE_INCLUDE_DIRECTORIES ${PAVO_Z3_DIR}/include)

if(PAVO_TESTS)
  find_package(GTest REQUIRED)
endif()
