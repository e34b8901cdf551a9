# The planner for reinforcement learning on a cluster, and `pavo cluster`.

pavo_stage(training/cluster runtime front tomlplusplus_headers nlohmann_json::nlohmann_json)
pavo_embed(training/cluster cards.toml)
target_sources(pavo PRIVATE src/cli/training/cluster.cpp src/cli/training/cluster_report.cpp
  src/cli/training/cluster_timeline.cpp)
target_link_libraries(pavo PRIVATE cluster)
# Flags, JSON and TOML are slow to optimise, and take no time to run.
set_source_files_properties(src/cli/training/cluster.cpp src/training/cluster/model_file.cpp
  src/training/cluster/problem_file.cpp PROPERTIES COMPILE_OPTIONS -O0)
