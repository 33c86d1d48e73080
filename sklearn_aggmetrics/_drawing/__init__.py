"""Results as text and as plots. matplotlib is imported on first use."""
