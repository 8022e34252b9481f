"""One DICOM file: what its header says, and its pixels in HU."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frequencyct.io.padding import padding
from frequencyct.io.series import MIN_AXIAL_COSINE, Pixels, damaged, reading
from frequencyct.units import AIR_HU

# python-gdcm takes any importable `dl`, such as a user's folder, for a Python 2 module and crashes.
_users_dl = sys.modules.get("dl")
sys.modules["dl"] = None  # type: ignore[assignment]
try:
    import pydicom
    from pydicom import uid
    from pydicom.misc import is_dicom
    from pydicom.pixels.utils import pixel_array
finally:
    del sys.modules["dl"]
    if _users_dl:
        sys.modules["dl"] = _users_dl

__all__ = ["pixel_array", "pydicom", "uid"]  # Other modules take them from here, for that reason.

_CT_CLASSES = {
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
}
_NOT_HU = {"ED", "EDW", "MGML", "OD", "PCT", "Z_EFF"}
_UNDEFINED_LENGTH = 0xFFFFFFFF


@dataclass(frozen=True)
class Frame:
    """One slice's header. ``patient_id``, ``name`` and ``description`` must not be stored."""

    path: Path
    index: int
    patient_id: str
    identified: bool
    study: str
    series: str
    acquisition: str
    instance: int
    shape: tuple[int, int]
    pixel_mm: tuple[float, float]
    orientation: tuple[float, ...]
    position_mm: float
    reformatted: bool
    unsuitable: str | None
    uid: str
    name: str
    description: str
    thickness_mm: float | None
    kernel: str


def read_header(path: Path) -> list[Frame] | str:
    """The file's frames, or why it is no CT image."""
    with reading(path):
        if not is_dicom(path):
            if path.suffix.lower() in (".dcm", ".dicom", ".ima"):
                raise damaged(path, "it does not start as a DICOM file does, with a preamble")
            return "not DICOM or NIfTI"
        data = pydicom.dcmread(path, defer_size=4096)
        kind = data.get("SOPClassUID") or data.file_meta.get("MediaStorageSOPClassUID")
        if not kind or not data.file_meta.get("TransferSyntaxUID"):
            raise damaged(path, "its header is cut short")
        pixels = data.get_item("PixelData", keep_deferred=True)
        if kind not in _CT_CLASSES:
            if pixels is None or data.get("Modality") != "CT" or not data.get("PixelSpacing"):
                return "DICOM, but no CT image"
        elif pixels is None or _cut_short(path, data, pixels):
            raise damaged(path, "its pixel data are missing or cut short")
        count = int(data.get("NumberOfFrames") or 1)
        return [_frame(path, data, index, kind in _CT_CLASSES) for index in range(count)]


def read_pixels(frames: Sequence[Frame]) -> list[Pixels]:
    """These frames of one file, in HU, turned as a radiologist views them."""
    with reading(frames[0].path):
        data = pydicom.dcmread(frames[0].path)
        return [upright(_hu(data, frame.index), frame.orientation) for frame in frames]


def _cut_short(path: Path, data: Any, pixels: Any) -> bool:
    if pixels.length == _UNDEFINED_LENGTH or data.file_meta.TransferSyntaxUID.is_deflated:
        return False  # pydicom has read these to their end.
    return bool(pixels.value_tell + pixels.length > path.stat().st_size)


def _lookup(data: Any, index: int, group: str, keyword: str, default: Any = None) -> Any:
    """An attribute of one frame. Enhanced files keep them in functional groups."""
    places = [data]
    for name, item in (("Shared", 0), ("PerFrame", index)):
        if (groups := data.get(f"{name}FunctionalGroupsSequence")) and groups[item].get(group):
            places.insert(0, groups[item].get(group)[0])
    values = (place.get(keyword) for place in places)
    return next((value for value in values if value not in (None, "")), default)


def _frame(path: Path, data: Any, index: int, is_ct_class: bool) -> Frame:
    orientation = np.array(
        _lookup(
            data, index, "PlaneOrientationSequence", "ImageOrientationPatient", (1, 0, 0, 0, 1, 0)
        ),
        float,
    )
    normal = np.cross(orientation[:3], orientation[3:])
    normal *= np.sign(normal[np.abs(normal).argmax()])
    types = set(np.ravel(data.get("ImageType", [])))
    unit = _lookup(data, index, "PixelValueTransformationSequence", "RescaleType")
    measured = _lookup(data, index, "RealWorldValueMappingSequence", "MeasurementUnitsCodeSequence")
    reasons = {
        "localizer": "LOCALIZER" in types,
        "screen capture": not is_ct_class,
        "not axial": normal[2] < MIN_AXIAL_COSINE,
        "intensity projection": types & {"MIP", "MINIP", "MIN_IP"},
        "not in HU": unit in _NOT_HU or (measured and measured[0].get("CodeValue") != "[hnsf'U]"),
    }
    unsuitable = next((reason for reason, holds in reasons.items() if holds), None)

    spacing = _lookup(data, index, "PixelMeasuresSequence", "PixelSpacing")
    intercept = _lookup(data, index, "PixelValueTransformationSequence", "RescaleIntercept")
    if not unsuitable and (spacing is None or intercept is None):
        raise damaged(path, f"it has no {'RescaleIntercept' if spacing else 'PixelSpacing'}")
    shape, pixel_mm = (data.Rows, data.Columns), tuple(map(float, spacing or (1, 1)))
    step = -1 if _transposed(orientation) else 1
    instance = int(data.get("InstanceNumber") or 0)
    corner = _lookup(data, index, "PlanePositionSequence", "ImagePositionPatient")
    position = np.array(corner, float) @ normal if corner else data.get("SliceLocation")
    patient_id = str(data.get("PatientID") or "").strip()
    name = str(data.get("PatientName") or "")
    named = name != patient_id and re.search(r"\w[\^ ,]+\w", name)  # Two words or more.
    thickness = _lookup(data, index, "PixelMeasuresSequence", "SliceThickness")
    kernel = _lookup(data, index, "CTReconstructionSequence", "ConvolutionKernel", "")
    return Frame(
        path=path,
        index=index,
        patient_id=patient_id,
        identified=bool(data.get("PatientBirthDate") or named),
        study=str(data.get("StudyInstanceUID") or path.parent.resolve()),
        series=str(data.get("SeriesInstanceUID") or path.parent.resolve()),
        acquisition=str(data.get("AcquisitionNumber")),
        instance=instance,
        shape=shape[::step],
        pixel_mm=(pixel_mm[::step][0], pixel_mm[::step][1]),
        orientation=tuple(orientation.round(2).tolist()),
        position_mm=round(float(instance + index if position is None else position), 3),
        reformatted=bool(types & {"REFORMATTED", "MPR"}),
        unsuitable=unsuitable,
        uid=str(data.get("SOPInstanceUID") or ""),
        name=name,
        description=str(data.get("SeriesDescription") or ""),
        thickness_mm=round(thickness, 3) if isinstance(thickness, float) else None,
        kernel=" ".join(map(str, np.ravel(kernel))),
    )


def rescale(data: Any, index: int) -> tuple[float, float]:
    """The slope and intercept that make HU of a frame's stored values."""
    slope = _lookup(data, index, "PixelValueTransformationSequence", "RescaleSlope", 1)
    intercept = _lookup(data, index, "PixelValueTransformationSequence", "RescaleIntercept", 0)
    return float(slope), float(intercept)


def _hu(data: Any, index: int) -> Pixels:
    stored = pixel_array(data, index=index)
    slope, intercept = rescale(data, index)
    hu = (stored * slope + intercept).astype(np.float32)
    # A padding value in the range of tissue is believed only where it spreads from the corners.
    if hu[0, 0] > AIR_HU and tagged_as_padding(data, stored[0, 0]):
        hu[padding(hu)] = AIR_HU
    return np.asarray(hu)


def tagged_as_padding(data: Any, stored: Any) -> Any:
    """The tag's sign is often wrong."""
    tag = data.get("PixelPaddingValue")
    return isinstance(tag, int) and (stored.astype(np.int64) - tag) % 2**16 == 0


def _transposed(orientation: Any) -> bool:
    """Whether the rows of an axial image run from front to back."""
    return bool(abs(orientation[1]) > abs(orientation[0]) and abs(orientation[3]) > 0.5)


def upright(hu: NDArray[Any], orientation: tuple[float, ...]) -> NDArray[Any]:
    """A view with the patient's front at the top, and their left on the right."""
    right, down = orientation[:3], orientation[3:]
    if _transposed(orientation):
        hu, right, down = hu.T, down, right
    return hu[:: -1 if down[1] < -0.5 else 1, :: -1 if right[0] < -0.5 else 1]
