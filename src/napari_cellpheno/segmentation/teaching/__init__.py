"""Teaching a network the outlines that a user wants."""
