"""Speed and recall quality, beside peers in one run. `python -m benchmarks.performance --help`"""
