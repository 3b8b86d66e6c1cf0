"""Time gpucart beside other tree libraries: `python -m bench --help`. Linux only."""
