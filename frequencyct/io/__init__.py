"""Reading CT images from DICOM, NIfTI, MetaImage and NRRD files, and from pairs of arrays."""

from frequencyct.io.folder import find_series, read_series
from frequencyct.io.series import Catalog, Series

__all__ = ["Catalog", "Series", "find_series", "read_series"]
