"""Speed beside what one would use instead. Run `python -m benchmarks`."""
