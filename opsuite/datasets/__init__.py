"""Named, lazy sets of cases: those that ship with opsuite, and the parts to make your own from."""

from opsuite.datasets import acl_depthwise, acl_image_filter, cann, conformance, corners, large, models, rocblas
from opsuite.datasets.dataset import Dataset
from opsuite.datasets.rows import table, values

DATASETS: dict[str, Dataset] = {
    dataset.name: dataset
    for module in (corners, models, large, rocblas, acl_depthwise, acl_image_filter, cann, conformance)
    for dataset in module.DATASETS
}

__all__ = ["DATASETS", "Dataset", "table", "values"]
