"""The steps of gpu-check.sh that the tests and the other benchmarks do not supply."""
