"""A TIFF's pages, with the tags that a restored file should keep."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import tifffile
from tifffile import PHOTOMETRIC

from bipviewer.data.formats.pages import Page
from bipviewer.data.formats.pixels import (
    white_level,
)
from bipviewer.data.formats.raster_pages import raster_pages
from bipviewer.data.formats.tiff import by_pillow, opened_tiff, storage_of

# Tags that say what the values mean, whose they are, or where they lie on a map.
_KEPT_TAGS = (
    *("Orientation", "MinSampleValue", "MaxSampleValue", "SMinSampleValue", "SMaxSampleValue"),
    *("TransferFunction", "WhitePoint", "PrimaryChromaticities", "XMP", "PageName", "Artist"),
    *("Copyright", "IJMetadataByteCounts", "IJMetadata", "ModelPixelScaleTag", "ModelTiepointTag"),
    *("ModelTransformationTag", "GeoKeyDirectoryTag", "GeoDoubleParamsTag", "GeoAsciiParamsTag"),
    *("GDAL_METADATA", "GDAL_NODATA", "RPCCoefficientTag", "XPosition", "YPosition", "DateTime"),
    *("Make", "Model", "DocumentName", "HostComputer", "PageNumber"),
)
# Those that a new file states for itself.
_STORAGE_TAGS = (
    *("NewSubfileType", "SubfileType", "XResolution", "YResolution", "ResolutionUnit", "Software"),
    *("FillOrder", "T4Options", "T6Options", "JPEGTables", "InterColorProfile", "InkSet"),
    *("YCbCrSubSampling", "YCbCrPositioning", "YCbCrCoefficients", "ReferenceBlackWhite"),
)


def tiff_pages(path: Path, numbers: Iterable[int]) -> Iterator[Page]:
    """Yield the pages with these numbers, to be restored."""
    with opened_tiff(path) as tiff:
        has_masks = any(page.keyframe.is_mask for page in tiff.pages)
        for number in numbers:
            page = tiff.pages[number].keyframe
            if (storage := storage_of(tiff.pages[number])) is None:
                with by_pillow(tiff.pages[number]):
                    (converted,) = raster_pages(path, [number])
                yield replace(converted, losses=(*converted.losses, *_lost_tags(page, ())))
                continue
            values = storage.shown()
            is_in_inches = page.resolutionunit != tifffile.RESUNIT.NONE and min(page.resolution) > 0
            yield Page(
                values,
                white=int(storage.white) if storage.white < white_level(values.dtype) else None,
                profile=page.iccprofile,
                dots_per_inch=page.get_resolution(tifffile.RESUNIT.INCH) if is_in_inches else None,
                tiff=replace(storage, options=_options(page)),
                no_data=page.nodata if "GDAL_NODATA" in page.tags else None,
                losses=(
                    *(["Its pages of masks are not kept."] if has_masks else []),
                    *_lost_tags(page, (*_KEPT_TAGS, "ImageDescription")),
                ),
            )


def _lost_tags(page: tifffile.TiffPage, kept: Collection[str]) -> list[str]:
    lost = [
        tag.name
        for tag in page.tags
        if tag.code not in tifffile.TIFF.TAG_FILTERED and tag.name not in (*kept, *_STORAGE_TAGS)
    ]
    if page.subifds:
        lost.append("SubIFDs")
    if page.photometric == PHOTOMETRIC.PALETTE and "ColorMap" in lost:  # its loss is named apart
        lost.remove("ColorMap")
    if page.is_shaped and "ImageDescription" in lost:  # tifffile's note of the array's shape
        lost.remove("ImageDescription")
    return [f"These TIFF tags are not kept: {', '.join(dict.fromkeys(lost))}."] if lost else []


def _options(page: tifffile.TiffPage) -> dict[str, Any]:
    is_packed = page.dtype.kind == "u" and page.bitspersample < 8 * page.dtype.itemsize
    return {
        "photometric": page.photometric,
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples or None,
        "bitspersample": page.bitspersample if is_packed else None,
        "description": page.description.encode() or None,
        "resolution": page.resolution,
        "resolutionunit": page.resolutionunit,
        "iccprofile": page.iccprofile,
        "extratags": [page.tags[name].astuple() for name in _KEPT_TAGS if name in page.tags],
    }
