# Sandboxes and their pager: a library, the program pavo-sandbox, and a Python module.

file(GLOB_RECURSE sandbox_sources CONFIGURE_DEPENDS src/training/sandbox/*.cpp)
list(FILTER sandbox_sources EXCLUDE REGEX /sandbox/products/)
add_library(sandbox STATIC ${sandbox_sources})
target_include_directories(sandbox PUBLIC ${PROJECT_SOURCE_DIR}/src)

if(NOT PAVO_PYTHON)
  return()
endif()

add_executable(pavo-sandbox src/training/sandbox/products/main.cpp)
target_link_libraries(pavo-sandbox PRIVATE sandbox)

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
