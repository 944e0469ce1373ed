# The default. On CPUs, one worker for each core that the trials keep busy. A single worker has all cores, or
# the first GPU, and runs in the command's own process. The settings are those of cluster=parallel.
defaults:
  - parallel
