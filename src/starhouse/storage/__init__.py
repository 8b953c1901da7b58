"""The warehouse's layout, its Delta tables, the write lock and atomic publishing, on a file system or on S3."""
