"""What a report says: the statements, tables and figures of each section. `assembly` puts them in order."""
