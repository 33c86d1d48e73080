"""``evaluate``: one call for a table of results."""
