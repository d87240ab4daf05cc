"""Reading and writing the database's plates, fields and labels."""
