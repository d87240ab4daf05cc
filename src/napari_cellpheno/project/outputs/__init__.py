"""What users take from a project: tables, pictures, the audit and the report."""
