"""The monitors, a file for each family. To add a rule: write a `Monitor`, and build it in `build.py`."""
