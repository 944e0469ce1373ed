"""One module per command, each with a `run(args)` that returns the exit status."""
