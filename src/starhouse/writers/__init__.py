"""Write a table or a query result to one file, with units, descriptions and provenance."""
