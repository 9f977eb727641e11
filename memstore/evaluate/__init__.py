"""Scenario packets, the study's baselines and the metrics behind `memstore eval` and `reproduce`."""
