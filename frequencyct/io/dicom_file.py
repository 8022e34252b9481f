"""One DICOM file: what its header says, and its pixels in HU."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from frequencyct.errors import InputError
from frequencyct.io import dicom_kinds
from frequencyct.io.hounsfield import Rescale
from frequencyct.io.padding import from_corners, padding
from frequencyct.io.series import MIN_AXIAL_COSINE, NOT_HU, Pixels, damaged, reading
from frequencyct.units import AIR_HU

# python-gdcm takes any importable `dl`, such as a user's folder, for a Python 2 module and crashes.
_users_dl = sys.modules.get("dl")
sys.modules["dl"] = None  # type: ignore[assignment]
try:
    import pydicom
    from pydicom import uid
    from pydicom.encaps import get_frame
    from pydicom.misc import is_dicom
    from pydicom.pixels.decoders.base import get_decoder
    from pydicom.pixels.utils import pixel_array
finally:
    del sys.modules["dl"]
    if _users_dl:
        sys.modules["dl"] = _users_dl

__all__ = ["pydicom", "uid"]  # Other modules take them from here, for that reason.

NOTICE = "Processed for research. Not for clinical use."
OTHER_FILE = "no CT image file"

_CT_CLASSES = {
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
}
# The compressions for which pydicom has no decoder under a permissive licence.
_IMAGECODECS = {
    "1.2.840.10008.1.2.4.51": "jpeg8",  # JPEG Extended, with 12 bits.
    "1.2.840.10008.1.2.4.53": "jpeg8",  # Spectral selection.
    "1.2.840.10008.1.2.4.55": "jpeg8",  # Progressive.
    "1.2.840.10008.1.2.4.110": "jpegxl",
    "1.2.840.10008.1.2.4.111": "jpegxl",
    "1.2.840.10008.1.2.4.112": "jpegxl",
    "1.2.840.10008.1.2.4.201": "jpeg2k",  # High-Throughput JPEG 2000.
    "1.2.840.10008.1.2.4.202": "jpeg2k",
    "1.2.840.10008.1.2.4.203": "jpeg2k",
}
# What tells apart the stacks that one series may hold at the same positions, by functional group.
_PHASE_TAGS = (
    ("CardiacSynchronizationSequence", "NominalPercentageOfCardiacPhase"),
    ("RespiratorySynchronizationSequence", "NominalPercentageOfRespiratoryPhase"),
    ("FrameContentSequence", "TemporalPositionIndex"),
    ("FrameContentSequence", "StackID"),
    ("FrameContentSequence", "TemporalPositionIdentifier"),
    ("CTXRayDetailsSequence", "KVP"),
    ("MultienergyCTCharacteristicsSequence", "MonoenergeticEnergyEquivalent"),
    ("CTReconstructionSequence", "ConvolutionKernel"),
)
_UNDEFINED_LENGTH = 0xFFFFFFFF


@dataclass(frozen=True)
class Frame:
    """One slice's header. ``patient_id``, ``name`` and ``description`` must not be stored.

    ``identified`` holds unless the header says that the patient's identity was removed. ``phase``
    has the cardiac phase, the energy and the like. ``study`` is empty if the header has none.
    """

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
    phase: tuple[str, ...]
    time: str


def read_header(path: Path) -> list[Frame] | str:
    """The file's frames, or why it is no CT image."""
    with reading(path):
        if not is_dicom(path):
            if path.suffix.lower() in (".dcm", ".dicom", ".ima"):
                raise damaged(path, "it does not start as a DICOM file does, with a preamble")
            return OTHER_FILE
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


def read_pixels(frames: Sequence[Frame], rescale: Rescale) -> list[Pixels]:
    """These frames of one file, in HU, turned as a radiologist views them."""
    with reading(frames[0].path):
        data = pydicom.dcmread(frames[0].path)
        return [upright(_hu(data, frame, rescale), frame.orientation) for frame in frames]


def stored_values(data: Any, frame: Frame) -> NDArray[Any]:
    """One frame of a file that pydicom has read, decompressed, before its slope and intercept."""
    syntax = data.file_meta.TransferSyntaxUID
    absent = f"{frame.path} is compressed as {syntax.name}, for which there is no decoder here."
    if syntax in _IMAGECODECS:
        count = int(data.get("NumberOfFrames") or 1)
        packed = get_frame(data.PixelData, frame.index, number_of_frames=count)
        try:
            values = getattr(import_module("imagecodecs"), f"{_IMAGECODECS[syntax]}_decode")(packed)
        except ImportError:
            raise InputError(f"{absent} Run `pip install imagecodecs`.") from None
        # JPEG has no sign, so the highest stored bit is extended.
        unused = 16 - data.BitsStored
        kind = np.int16 if data.PixelRepresentation else np.uint16
        return np.asarray(values.astype(kind).reshape(data.Rows, data.Columns) << unused >> unused)
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        raise InputError(f"{absent} Export it again without compression.") from None
    if not decoder.is_available:
        raise InputError(f"{absent} Run `pip install python-gdcm`.")
    return pixel_array(data, index=frame.index)


def _cut_short(path: Path, data: Any, pixels: Any) -> bool:
    deflated = data.file_meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian
    if pixels.length == _UNDEFINED_LENGTH or deflated:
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
    frame_type = _lookup(data, index, "CTImageFrameTypeSequence", "FrameType")
    image_type = np.ravel(frame_type or data.get("ImageType") or []).tolist()
    technique = _lookup(data, index, "CTImageFrameTypeSequence", "VolumeBasedCalculationTechnique")
    kind = dicom_kinds.why_no_slice(image_type) or dicom_kinds.why_no_slice([technique or ""])
    unit = _lookup(data, index, "PixelValueTransformationSequence", "RescaleType", "")
    mapped = _lookup(data, index, "RealWorldValueMappingSequence", "MeasurementUnitsCodeSequence")
    other_unit = not dicom_kinds.is_hu(str(unit)) or (
        mapped and mapped[0].get("CodeValue") != "[hnsf'U]"
    )
    reasons = {
        "localizer": kind == "localizer",
        "screen capture": not is_ct_class,
        "not axial": normal[2] < MIN_AXIAL_COSINE,
        NOT_HU: other_unit and kind in (None, dicom_kinds.UNKNOWN),
    }
    if kind == dicom_kinds.UNKNOWN and data.get("ImageComments") == NOTICE:
        kind = None  # `frequencyct denoise` derived it from a slice.
    unsuitable = next((reason for reason, holds in reasons.items() if holds), kind)

    spacing = _lookup(data, index, "PixelMeasuresSequence", "PixelSpacing")
    intercept = _lookup(data, index, "PixelValueTransformationSequence", "RescaleIntercept")
    if not unsuitable and (spacing is None or intercept is None):
        raise damaged(path, f"it has no {'RescaleIntercept' if spacing else 'PixelSpacing'}")
    shape, pixel_mm = (data.Rows, data.Columns), tuple(map(float, spacing or (1, 1)))
    step = -1 if _transposed(orientation) else 1
    instance = int(data.get("InstanceNumber") or 0)
    corner = _lookup(data, index, "PlanePositionSequence", "ImagePositionPatient")
    position = np.array(corner, float) @ normal if corner else data.get("SliceLocation")
    thickness = _lookup(data, index, "PixelMeasuresSequence", "SliceThickness")
    kernel = _lookup(data, index, "CTReconstructionSequence", "ConvolutionKernel", "")
    return Frame(
        path=path,
        index=index,
        patient_id=str(data.get("PatientID") or "").strip(),
        identified=str(data.get("PatientIdentityRemoved")).strip().upper() != "YES",
        study=str(data.get("StudyInstanceUID") or ""),
        series=str(data.get("SeriesInstanceUID") or path.parent.resolve()),
        acquisition=str(data.get("AcquisitionNumber")),
        instance=instance,
        shape=shape[::step],
        pixel_mm=(pixel_mm[::step][0], pixel_mm[::step][1]),
        orientation=tuple(orientation.tolist()),
        position_mm=round(float(instance + index if position is None else position), 3),
        reformatted=dicom_kinds.is_reformat(image_type),
        unsuitable=unsuitable,
        uid=str(data.get("SOPInstanceUID") or ""),
        name=str(data.get("PatientName") or ""),
        description=str(data.get("SeriesDescription") or ""),
        thickness_mm=round(thickness, 3) if isinstance(thickness, float) else None,
        kernel=" ".join(map(str, np.ravel(kernel))),
        phase=tuple(str(_lookup(data, index, *tag, "")) for tag in _PHASE_TAGS),
        time=f"{data.get('AcquisitionTime') or ''} {data.get('ContentTime') or ''}",
    )


def slope_and_intercept(data: Any, index: int) -> tuple[float, float]:
    """The slope and intercept that make HU of a frame's stored values."""
    slope = _lookup(data, index, "PixelValueTransformationSequence", "RescaleSlope", 1)
    intercept = _lookup(data, index, "PixelValueTransformationSequence", "RescaleIntercept", 0)
    return float(slope), float(intercept)


def _hu(data: Any, frame: Frame, rescale: Rescale) -> Pixels:
    stored = stored_values(data, frame)
    slope, intercept = slope_and_intercept(data, frame.index)
    hu = rescale.to_hu(stored * slope + intercept)
    if (tagged := tagged_padding(data, stored)).any():
        hu[tagged & (hu > AIR_HU)] = AIR_HU
    return hu


def has_padding_value(data: Any, stored: NDArray[Any]) -> NDArray[np.bool_]:
    """Where stored values equal the padding tag, or lie in its range. Its sign is often wrong."""
    tags = [data.get(name) for name in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    ends = np.array([tag for tag in tags if isinstance(tag, int)]).astype(stored.dtype)
    if not ends.size:
        return np.zeros(stored.shape, bool)
    return np.asarray((stored >= ends.min()) & (stored <= ends.max()))


def tagged_padding(data: Any, stored: NDArray[Any]) -> NDArray[np.bool_]:
    """Tissue may have a padding value too, so it is believed only if it spreads from corners."""
    tagged = has_padding_value(data, stored)
    if not tagged.any():
        return tagged
    return from_corners(tagged) if "PixelPaddingRangeLimit" in data else tagged & padding(stored)


def _transposed(orientation: Any) -> bool:
    """Whether the rows of an axial image run from front to back."""
    return bool(abs(orientation[1]) > abs(orientation[0]) and abs(orientation[3]) > 0.5)


def upright(hu: NDArray[Any], orientation: tuple[float, ...]) -> NDArray[Any]:
    """A view with the patient's front at the top, and their left on the right."""
    right, down = orientation[:3], orientation[3:]
    if _transposed(orientation):
        hu, right, down = hu.T, down, right
    return hu[:: -1 if down[1] < -0.5 else 1, :: -1 if right[0] < -0.5 else 1]
