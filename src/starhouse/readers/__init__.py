"""Convert a file in any supported format to Arrow batches with the raw table's schema.

This package imports neither pyspark nor `starhouse.storage`; see `input_storage`.
"""
