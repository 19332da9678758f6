"""All kinds of loading, in the order in which the workbench offers them."""

from tasks.loadings.base import Loading
from tasks.loadings.connection import ConnectionLoading
from tasks.loadings.dataset import DatasetLoading
from tasks.loadings.store import StoreLoading
from tasks.loadings.upload import UploadLoading

LISTED: list[type[Loading]] = [
    DatasetLoading,
    UploadLoading,
    ConnectionLoading,
    StoreLoading,
]
LOADING_KINDS = {kind.key: kind for kind in LISTED}
