"""``evaluate``: one call for a table of results."""

__all__: list[str] = []
