"""Working out wells, sites and channels from the files of a folder."""
