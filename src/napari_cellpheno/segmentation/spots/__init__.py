"""Small bright spots: foci, puncta, single molecules."""
