# pavo_stage(FOLDER DEPENDENCY...) makes a library from src/FOLDER and, with PAVO_TESTS, the program
# NAME_test from tests/FOLDER. Its NAME is the folder's last part.

if(PAVO_TESTS)
  enable_testing()
endif()

function(pavo_stage folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp)
  if(sources)
    add_library(${name} STATIC ${sources})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${name} PUBLIC ${ARGN})
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${ARGN})
  endif()

  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*.cpp)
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

# pavo_embed(FOLDER FILE) lets the stage include src/FOLDER/FILE as a string, from FOLDER/STEM.inc.
function(pavo_embed folder file)
  cmake_path(GET folder FILENAME name)
  set(source ${PROJECT_SOURCE_DIR}/src/${folder}/${file})
  cmake_path(GET source STEM stem)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} contents)
  file(CONFIGURE OUTPUT embedded/${folder}/${stem}.inc CONTENT "R\"text(@contents@)text\"" @ONLY)
  target_include_directories(${name} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()
