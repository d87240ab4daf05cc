"""TIFF in its dialects: plain, ImageJ, OME, Micro-Manager and MetaMorph."""
