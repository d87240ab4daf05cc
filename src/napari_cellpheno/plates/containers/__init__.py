"""Files that say which wells and fields they hold: CZI, ND2, LIF and sets of TIFFs."""
