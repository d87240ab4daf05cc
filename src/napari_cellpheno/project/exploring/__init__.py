"""Looking at single cells across the screen: plots, the map, and one cell's measurements."""
