"""The `System` that every engine gets: signed statements in real symbols."""
