"""Speed and relevance beside other engines. docs/benchmarks.md says how to run these."""
