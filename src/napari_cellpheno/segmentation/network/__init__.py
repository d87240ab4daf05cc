"""The network that outlines objects in 2D: what it sees, what it learns, and how it is run."""
