# With PAVO_SANITIZE and clang: everything under ASan and UBSan, and a fuzzer for each parser.
# The target `checked` builds the tests and the fuzzers, and ctest runs each fuzzer briefly.

set(PAVO_FUZZ_SECONDS 20 CACHE STRING "How long ctest runs each fuzzer")

function(pavo_fuzzer name stage)
  # Without the sanitisers it is only compiled, so that the linter sees it.
  add_library(${name}_fuzzed OBJECT tests/fuzz/${name}.cpp)
  target_link_libraries(${name}_fuzzed PUBLIC ${stage})
  if(NOT PAVO_SANITIZE)
    return()
  endif()
  target_compile_options(${stage} PRIVATE -fsanitize=fuzzer-no-link)
  add_executable(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE ${name}_fuzzed)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(checked fuzz_${name})
  # What it finds goes into the first folder. The others are the seeds.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/corpus/${name})
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} -seed=1 -max_total_time=${PAVO_FUZZ_SECONDS}
    -timeout=20 -max_len=4096 corpus/${name} ${ARGN})
endfunction()

get_directory_property(programs BUILDSYSTEM_TARGETS)
list(FILTER programs INCLUDE REGEX _test$)
add_custom_target(checked DEPENDS ${programs})

pavo_fuzzer(python syntax examples/kernels tests/verdicts tests/training/reward/programs)
pavo_fuzzer(machine_ir regalloc tests/fuzz/machine_ir)
pavo_fuzzer(npy runtime tests/fuzz/npy)
