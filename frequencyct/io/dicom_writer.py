"""A derived DICOM file: its source's patient and geometry, with other pixels and new UIDs."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from frequencyct import keys
from frequencyct.io.dicom_file import (
    NOTICE,
    Frame,
    has_padding_value,
    pydicom,
    slope_and_intercept,
    stored_values,
    tagged_padding,
    uid,
    upright,
)
from frequencyct.io.hounsfield import Rescale
from frequencyct.io.padding import padding, restored
from frequencyct.io.series import Pixels, reading

_AS_STORED = Rescale()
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
    target: Path,
    frames: Sequence[Frame],
    images: Sequence[Pixels],
    how: str,
    series_key: str,
    rescale: Rescale = _AS_STORED,
) -> None:
    """Write a copy of a DICOM file with new pixels, in the file's own units.

    ``frames`` are all those of that file, and ``images`` their new HU, upright.
    ``how`` describes the processing. The new UIDs follow from ``series_key`` and the contents.
    """
    with reading(frames[0].path):
        source = pydicom.dcmread(frames[0].path)
        stored = {
            frame.index: _stored(source, frame, hu, rescale)
            for frame, hu in zip(frames, images, strict=True)
        }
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


def _stored(source: Any, frame: Frame, hu: Pixels, rescale: Rescale) -> Any:
    """Rounded to the source's own scale and bits. Padding keeps its value, and gains no pixel."""
    old = stored_values(source, frame)
    slope, intercept = slope_and_intercept(source, frame.index)
    top = 2 ** (source.BitsStored - source.PixelRepresentation) - 1
    turned = np.empty(old.shape, np.float32)
    upright(turned, frame.orientation)[:] = hu
    new = np.rint((rescale.from_hu(turned).astype(np.float64) - intercept) / slope)
    new = new.clip(-(top + 1) * source.PixelRepresentation, top).astype(old.dtype)
    kept = restored(rescale.to_hu(old * slope + intercept), turned) | padding(old)
    if (tagged := tagged_padding(source, old)).any():
        taken = has_padding_value(source, new) & (new != old)
        new = (new + taken * np.where(new < top, 1, -1)).astype(old.dtype)
        kept |= tagged | has_padding_value(source, new)
    return np.where(kept, old, new)


def _mark(data: Any, how: str, frame: Frame) -> None:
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
    description = f"{how}. {NOTICE}"[:1024]
    if groups:
        _cite_frames(data, description)
    else:
        data.DerivationDescription = description
        data.SourceImageSequence = [_reference(data)] if frame.uid else []


def _cite_frames(data: Any, description: str) -> None:
    """Give each frame of an enhanced file the Derivation Image group, which names its source."""
    for shared in data.get("SharedFunctionalGroupsSequence", []):
        shared.pop("DerivationImageSequence", None)
    for number, group in enumerate(data.get("PerFrameFunctionalGroupsSequence", []), 1):
        purpose = _code("121322", "Source image for image processing operation")
        source = _reference(
            data, ReferencedFrameNumber=number, PurposeOfReferenceCodeSequence=purpose
        )
        group.DerivationImageSequence = [
            _item(
                DerivationDescription=description,
                DerivationCodeSequence=_code("113087", "Smoothing"),
                SourceImageSequence=[source],
            )
        ]
    series = _item(
        SeriesInstanceUID=data.get("SeriesInstanceUID"), ReferencedSOPSequence=[_reference(data)]
    )
    data.SourceImageEvidenceSequence = [
        _item(StudyInstanceUID=data.get("StudyInstanceUID"), ReferencedSeriesSequence=[series])
    ]


def _reference(source: Any, **attributes: Any) -> Any:
    return _item(
        ReferencedSOPClassUID=source.SOPClassUID,
        ReferencedSOPInstanceUID=source.get("SOPInstanceUID"),
        **attributes,
    )


def _code(value: str, meaning: str) -> list[Any]:
    return [_item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)]


def _item(**attributes: Any) -> Any:
    item: Any = pydicom.Dataset()
    item.update(attributes)
    return item
