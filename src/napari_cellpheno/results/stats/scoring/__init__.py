"""Hit calling: from a table of wells and a readout to scores and verdicts."""
