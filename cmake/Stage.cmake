# pavo_stage(NAME DEPENDENCY...) makes the library NAME from src/NAME and, with PAVO_TESTS, the
# program NAME_test from tests/NAME.

if(PAVO_TESTS)
  enable_testing()
endif()

function(pavo_stage name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  if(sources)
    add_library(${name} STATIC ${sources})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${name} PUBLIC ${ARGN})
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${ARGN})
  endif()

  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  if(PAVO_TESTS AND tests)
    add_executable(${name}_test ${tests})
    target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_compile_definitions(${name}_test PRIVATE PAVO_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    # Optimising the tests' own code would take far longer than running it.
    target_compile_options(${name}_test PRIVATE -O0)
    target_link_libraries(${name}_test PRIVATE ${name} GTest::gmock GTest::gtest_main)
    # Tests of the later stages start from kernel source.
    if(name MATCHES "^(lower|sim|advice|verify|emit|runtime)$")
      target_link_libraries(${name}_test PRIVATE front lower)
    endif()
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
endfunction()

# pavo_embed(NAME FILE) lets the stage include src/NAME/FILE as a string, from NAME/STEM.inc.
function(pavo_embed name file)
  set(source ${PROJECT_SOURCE_DIR}/src/${name}/${file})
  cmake_path(GET source STEM stem)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} contents)
  file(CONFIGURE OUTPUT embedded/${name}/${stem}.inc CONTENT "R\"text(@contents@)text\"" @ONLY)
  target_include_directories(${name} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()
