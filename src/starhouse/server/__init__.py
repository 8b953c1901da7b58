"""Spark's Thrift server over the marts. A supervisor polls the warehouse, and a sandboxed subprocess serves it."""
