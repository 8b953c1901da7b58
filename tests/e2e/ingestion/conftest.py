from tests.support.loading import dataset

__all__ = ["dataset"]
