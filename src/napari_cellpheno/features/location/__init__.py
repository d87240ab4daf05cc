"""Features of where in the cell a protein lies (Huang and Murphy 2004)."""
