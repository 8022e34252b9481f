"""What a DICOM image shows, by its image type and its unit. Only plain CT slices are references."""

import re
from collections.abc import Sequence

UNKNOWN = "derived image of an unknown kind"

# Writers that do not know the unit put US, for unspecified.
_HU_UNITS = re.compile(r"|HU|HOUND?SFIELD(UNITS?)?|US|UNSPECIFIED")

_NO_SLICES = {
    "localizer": r"LOCALIZER|SCOUT|TOPO?|SURVIEW",
    "intensity projection": r"MIP|MINIP|MAXIP|M(IN|AX) IP|MINIMUM|MAXIMUM|VRT?|SSD",
    "curved reformat": r"CPR|CURVED",
    "material map": r"MAT (SPECIFIC|REMOVED|FRACTIONAL|VALUE BASED|MODIFIED)|EFF ATOMIC NUM"
    r"|ELECTRON DENSITY|IODINE|VNC|VUE|SUBTRACTION",
}
_REFORMATS = r"MPR|REFORMATTED|RESAMPLED|AVERAGE|AVE|MEAN|PROCESSED"
_PLAIN = (
    r"AXIAL|HELICAL|HELIX|SPIRAL|VOLUME|NONE|CT|SOM\d|SPI|SEQ|DUAL|VMI|ANGIO|CARDIAC|CARDRESP|RESP"
    r"|GATED|PRE|POST|NON|CONTRAST|WHOLE|BODY|ATTENUATION|FILTERED|JP2K|LOSSY|COMPRESSED|\d+"
    r"|SPO|CSA|MONO|MONOENERGETIC"
)


def is_hu(rescale_type: str) -> bool:
    """Whether a ``RescaleType``, which may be empty, stands for Hounsfield units."""
    return bool(_HU_UNITS.fullmatch(re.sub("[^A-Z0-9]", "", rescale_type.upper())))


def is_reformat(image_type: Sequence[str]) -> bool:
    """Whether the image was resampled or averaged from other slices."""
    return _mentions(image_type, _REFORMATS)


def why_no_slice(image_type: Sequence[str]) -> str | None:
    """What an image of this ``ImageType`` is, if it is no plain CT slice or reformat.

    Vendors coin their own terms, so a derived image counts as a slice only if its terms are known.
    """
    for reason, terms in _NO_SLICES.items():
        if _mentions(image_type, terms):
            return reason
    known = (re.fullmatch(f"{_PLAIN}|{_REFORMATS}", word) for word in _words(image_type[2:4]))
    return UNKNOWN if "DERIVED" in image_type[:1] and not all(known) else None


def _words(image_type: Sequence[str]) -> list[str]:
    return re.findall("[A-Z0-9]+", " ".join(image_type).upper())


def _mentions(image_type: Sequence[str], terms: str) -> bool:
    return bool(re.search(rf"\b({terms})\b", " ".join(_words(image_type))))
