"""Qt widgets that several docks use."""
