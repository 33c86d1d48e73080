"""Tables of results, the segments in which a model is weak, and the samples to label."""
