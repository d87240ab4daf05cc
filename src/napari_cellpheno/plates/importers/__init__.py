"""Other programs' files: plate maps, labels, masks and tables of cells."""
