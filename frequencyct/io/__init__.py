"""Reading CT images from DICOM and NIfTI files."""

from frequencyct.io.folder import find_series, read_series
from frequencyct.io.series import Catalog, Series

__all__ = ["Catalog", "Series", "find_series", "read_series"]
