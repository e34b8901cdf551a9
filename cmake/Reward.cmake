# The reward for candidate programs.
target_sources(pavo PRIVATE src/cli/training/reward.cpp)
