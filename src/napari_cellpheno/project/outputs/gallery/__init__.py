"""What the gallery shows, beside single cells: their order, their bins, and montages."""
