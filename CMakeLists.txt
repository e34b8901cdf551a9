cmake_minimum_required(VERSION 3.25)
project(Pavo VERSION 0.1.0 LANGUAGES CXX)

option(PAVO_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)

include(cmake/Dependencies.cmake)
include(cmake/Stage.cmake)

# A stage may include only the stages that it lists.
pavo_stage(base fmt_headers)
pavo_stage(syntax base)
pavo_stage(algebra base)
pavo_stage(smt algebra z3)
pavo_stage(ir algebra)
pavo_stage(target ir)
pavo_stage(front syntax ir)
pavo_stage(lower target)
pavo_stage(sim target)
pavo_stage(verify smt sim)
pavo_stage(emit target)
pavo_stage(runtime sim ${CMAKE_DL_LIBS})
pavo_stage(pipeline front lower verify emit runtime)
pavo_stage(search pipeline)

include(cmake/Products.cmake)
