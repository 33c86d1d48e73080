"""Which measures of a suite say the same thing."""
