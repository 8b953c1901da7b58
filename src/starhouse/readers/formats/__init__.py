"""One reader for each file format. Each takes a path and returns a `Source` of Arrow batches."""
