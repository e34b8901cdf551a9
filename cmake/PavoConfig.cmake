# find_package(Pavo) gives the command as Pavo::pavo, and
#
#   pavo_export(TARGET FILE [flags of `pavo export`...] [DEPENDS files that FILE imports...])
#
# which makes a static library of one kernel. Whoever links it can include "TARGET.h". The kernel is
# proved as part of the build, and again when one of the files changes.

if(NOT TARGET Pavo::pavo)
  add_executable(Pavo::pavo IMPORTED)
  cmake_path(SET pavo_command NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../../bin/pavo)
  set_target_properties(Pavo::pavo PROPERTIES IMPORTED_LOCATION ${pavo_command})
endif()

function(pavo_export target file)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" DEPENDS)
  cmake_path(ABSOLUTE_PATH file)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}.pavo)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${folder}/${target}.h ${folder}/${target}.o
    COMMAND Pavo::pavo export ${file} -o ${folder}/${target} ${given_UNPARSED_ARGUMENTS}
    DEPENDS ${file} Pavo::pavo ${given_DEPENDS}
    VERBATIM)
  add_library(${target} STATIC ${folder}/${target}.h ${folder}/${target}.o)
  if(CMAKE_CXX_COMPILER_LOADED)
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  else()
    set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
  endif()
  target_include_directories(${target} INTERFACE ${folder})
  target_link_libraries(${target} INTERFACE stdc++ m ${CMAKE_DL_LIBS})
endfunction()
