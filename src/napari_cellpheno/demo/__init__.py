"""A synthetic plate, and the whole job run on it."""
