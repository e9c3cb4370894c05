"""The practice web and real local servers, for demos, tests and benchmarks."""
