"""Fitted models and preprocessing as versioned JSON documents. docs/formats.md describes the format."""

from starhouse_udfs.serialization.documents import deserialize, serialize

__all__ = ["deserialize", "serialize"]
