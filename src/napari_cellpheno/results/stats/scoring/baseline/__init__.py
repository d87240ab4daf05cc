"""What each well of one plate would read if its treatment did nothing."""
