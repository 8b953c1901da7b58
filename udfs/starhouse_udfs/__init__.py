"""What Python models call: arrays in, arrays out, behind thin Spark wrappers."""
