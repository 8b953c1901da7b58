"""The Spark steps that the Python models call."""
