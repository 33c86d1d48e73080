"""Drawing tables of numbers with matplotlib, which is imported on first use."""
