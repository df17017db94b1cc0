"""The one failure that the benchmarks raise themselves."""


class BenchError(Exception):
    """Something kept a measurement from being made. The message says what."""
