"""A derived DICOM file: its source's patient and geometry, with other pixels and new UIDs."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from frequencyct import keys
from frequencyct.io.dicom_file import (
    Frame,
    pixel_array,
    pydicom,
    rescale,
    tagged_as_padding,
    uid,
    upright,
)
from frequencyct.io.padding import padding, restored
from frequencyct.io.series import Pixels, reading

NOTICE = "Processed for research. Not for clinical use."

_OF_OLD_PIXELS = [
    "PixelData",
    "ExtendedOffsetTable",
    "ExtendedOffsetTableLengths",
    "IconImageSequence",
    "SmallestImagePixelValue",
    "LargestImagePixelValue",
    "SmallestPixelValueInSeries",
    "LargestPixelValueInSeries",
    "InstanceCreatorUID",
    "DerivationCodeSequence",
    "DigitalSignaturesSequence",
    "MACParametersSequence",
    "DataSetTrailingPadding",
]


def write_derived(
    target: Path, frames: Sequence[Frame], images: Sequence[Pixels], how: str, series_key: str
) -> None:
    """``frames`` are all those of one file, and ``images`` their new HU, upright.

    ``how`` describes the processing. The new UIDs follow from ``series_key`` and the contents.
    """
    with reading(frames[0].path):
        source = pydicom.dcmread(frames[0].path)
        stored = {f.index: _stored(source, f, hu) for f, hu in zip(frames, images, strict=True)}
        # A new dataset, since the source's may be big-endian or compressed.
        data = pydicom.Dataset()
        for element in source:
            if element.tag.element:  # Not a group's length.
                data.add(element)
        data.remove_private_tags()
        for keyword in _OF_OLD_PIXELS:
            data.pop(keyword, None)
        pixels = np.stack([stored[index] for index in sorted(stored)])
        _mark(data, how, frames[0])
        instance = [series_key, frames[0].uid, keys.digest(frames[0].position_mm, pixels)]
        data.SOPInstanceUID = uid.generate_uid(entropy_srcs=instance)
        data.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[series_key])
        data.add_new("PixelData", "OW", pixels.astype(pixels.dtype.newbyteorder("<")).tobytes())
        data.file_meta = pydicom.dataset.FileMetaDataset()
        data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.save_as(target, enforce_file_format=True)


def _stored(source: Any, frame: Frame, hu: Pixels) -> Any:
    """Rounded to the source's own scale and bits. Padding keeps its value, and gains no pixel."""
    old = pixel_array(source, index=frame.index)
    slope, intercept = rescale(source, frame.index)
    top = 2 ** (source.BitsStored - source.PixelRepresentation) - 1
    turned = np.empty(old.shape, np.float32)
    upright(turned, frame.orientation)[:] = hu
    new = np.rint((turned.astype(np.float64) - intercept) / slope)
    new = new.clip(-(top + 1) * source.PixelRepresentation, top).astype(np.int64)
    kept = restored(old * slope + intercept, turned) | padding(old)
    if tagged_as_padding(source, old[0, 0]):
        new += tagged_as_padding(source, new) * (new != old) * np.where(new < top, 1, -1)
    return np.where(kept, old, new).astype(old.dtype)


def _mark(data: Any, how: str, frame: Frame) -> None:
    origin = pydicom.Dataset()
    origin.ReferencedSOPClassUID, origin.ReferencedSOPInstanceUID = data.SOPClassUID, frame.uid
    data.SeriesNumber = (int(data.get("SeriesNumber") or 0) + 1000) % 2**31
    data.SeriesDescription = f"Denoised, research only: {frame.description}"[:64].strip(": ")
    data.ImageComments = NOTICE
    now = datetime.datetime.now()
    data.InstanceCreationDate, data.InstanceCreationTime = f"{now:%Y%m%d}", f"{now:%H%M%S}"
    kinds = np.ravel(data.get("ImageType") or []).tolist()
    groups = [
        *data.get("SharedFunctionalGroupsSequence", []),
        *data.get("PerFrameFunctionalGroupsSequence", []),
    ]
    # An enhanced file's second value is always PRIMARY, and it cites no source at the top level.
    data.ImageType = ["DERIVED", "PRIMARY" if groups else "SECONDARY", *(kinds[2:] or ["AXIAL"])]
    for item in (item for group in groups for item in group.get("CTImageFrameTypeSequence", [])):
        item.FrameType = ["DERIVED", *item.FrameType[1:]]
    if not groups:
        data.DerivationDescription = f"{how}. {NOTICE}"[:1024]
        data.SourceImageSequence = [origin] if frame.uid else []
