"""One module for each format. They escape and lay out text, and compute nothing."""
