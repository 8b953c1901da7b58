from tests.support.loading import dataset, read

__all__ = ["dataset", "reader"]
