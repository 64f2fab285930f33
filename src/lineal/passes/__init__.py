"""A loss joined to data: each pass reads the rows once and returns a small result that merges."""
