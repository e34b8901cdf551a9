# Checked register allocation.

pavo_stage(regalloc runtime)
target_link_libraries(pavo PRIVATE regalloc)
# Flags and JSON are slow to optimise, and take no time to run.
set_source_files_properties(src/cli/regalloc_flags.cpp PROPERTIES COMPILE_OPTIONS -O0)
