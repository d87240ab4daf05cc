"""The project folder on disk: its database, which no other code queries, and each field's files."""
