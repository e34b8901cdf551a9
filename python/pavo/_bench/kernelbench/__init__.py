"""`pavo bench kernelbench`: the tasks of a checkout of ScalingIntelligence/KernelBench."""
