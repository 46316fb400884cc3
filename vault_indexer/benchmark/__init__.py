"""`vault benchmark`: speed as ratios, each measured within one run."""
