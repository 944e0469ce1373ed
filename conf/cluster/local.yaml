# One cohort after another, in the command's own process.
checkpoint_seconds: 120  # the most training that a killed job loses, beyond its current epoch
memory_gb: null          # the memory that cohorts are sized for; null: this machine's
gpu_memory_gb: null      # the same for one GPU
streams: 4               # the most small dGSN cohorts that run side by side on one GPU
