"""Reading tables as people save them: CSV, TSV, spreadsheets and Parquet."""
