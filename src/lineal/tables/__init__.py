"""Tables in, models out: reading files, the column recipe, fitting, scoring and export."""
