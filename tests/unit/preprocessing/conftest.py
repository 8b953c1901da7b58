from tests.support.loading import dataset, reader

__all__ = ["dataset", "reader"]
