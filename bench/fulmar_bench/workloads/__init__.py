"""One module for each thing measured, with a `run(options, report)` function."""
