"""Ways to judge a fitted tree: beside ensembles, by resampling, and by least squares."""
