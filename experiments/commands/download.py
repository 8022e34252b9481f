"""``frequencyct download``: the open datasets, from the NCI Imaging Data Commons."""

import logging
import math
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import pandas as pd
from rich.filesize import decimal

from frequencyct import options
from frequencyct.errors import InputError, require
from frequencyct.experiments import console
from frequencyct.experiments.console import counted
from frequencyct.experiments.datasets.named import NAMED_DATASETS, NamedDataset, Open
from frequencyct.io.dicom_file import read_header

_COLLECTIONS = {"lidc": "lidc_idri", "mayo2020": "ldct_and_projection_data"}
_STAGE = ".partial"  # Hidden, so that no sweep takes a part of a series for the whole.
_POLICY = "Credit each collection and The Cancer Imaging Archive, and never try to identify anyone."


def download(
    name: str,
    data: Path,
    split: str | None,
    patients: Sequence[str],
    mirror: str | None,
    dry_run: bool,
) -> bool:
    """Get a dataset's series into ``data``. Returns whether every one is there, and whole."""
    options.require_known("dataset", name, NAMED_DATASETS)
    dataset = NAMED_DATASETS[name]
    if name not in ("open", *_COLLECTIONS):
        console.out.print(f"{dataset.title} cannot be downloaded from here. {dataset.how_to_get}")
        return True
    require(
        not mirror or mirror.startswith(("http://", "https://")),
        "--mirror must start with http:// or https://",
    )
    try:
        from idc_index import IDCClient, index
    except ImportError:
        raise InputError(
            "download needs idc-index. In the clone: pip install '.[download]'"
        ) from None
    logging.getLogger("idc_index").setLevel(logging.ERROR)
    client = IDCClient.client()
    chosen = select(client.index, dataset, split, patients)
    left = [series for series in chosen.itertuples() if problem(data / _folder(series), series)]
    size = round(1e6 * sum(series.series_size_MB for series in left))
    console.out.print(
        f"{dataset.title}: {len(chosen):,} series of "
        f"{counted(chosen.PatientID.nunique(), 'patient')}, "
        f"{decimal(round(1e6 * chosen.series_size_MB.sum()))}. {decimal(size)} are still to get."
    )
    for terms in (
        chosen[["collection_id", "license_short_name", "source_DOI"]]
        .drop_duplicates()
        .itertuples(index=False)
    ):
        console.out.print("  {}: licence {}, https://doi.org/{}".format(*terms))
    console.out.print(_POLICY)
    free = shutil.disk_usage(next(p for p in (data, *data.absolute().parents) if p.exists())).free
    require(
        size <= free, f"{data} has only {decimal(free)} free. Give another --data, or --split test."
    )
    if dry_run:
        return True
    # idc-index takes its server from this variable alone.
    with mock.patch.object(index, "aws_endpoint_url", mirror or index.aws_endpoint_url):
        for number, series in enumerate(left, 1):
            console.err.print(f"[{number}/{len(left)}] {series.PatientID}")
            if why := _fetch(client, data, series):
                console.err.print(
                    f"{series.PatientID} did not arrive whole: {why}. Run it again to go on."
                )
                return False
    console.out.print(f"Every series is in {data}, and has been checked.")
    return True


def select(
    index: pd.DataFrame, dataset: NamedDataset, split: str | None, patients: Sequence[str]
) -> pd.DataFrame:
    """The series to get. Mayo2020's patients also have projections, fifty times as large."""
    fixed: dict[Any, list[str]] = dataset.splits([])
    if isinstance(dataset, Open):
        held = index[index.SeriesInstanceUID.isin([row["series"] for row in dataset.rows.values()])]
        every = list(dataset.rows)
    else:
        held = index[(index.collection_id == _COLLECTIONS[dataset.name]) & (index.Modality == "CT")]
        if dataset.has_pairs:
            held = held[
                held.SeriesDescription.str.lower().isin(["full dose images", "low dose images"])
            ]
        every = [patient for some in fixed.values() for patient in some]
    require(not (split and patients), "give --split or --patient, not both")
    if split:
        options.require_known("split", split, fixed)
    wanted = patients or (fixed[split] if split else every)
    for patient in wanted:
        options.require_known(f"patient of {dataset.title}", patient, set(held.PatientID))
    return held[held.PatientID.isin(wanted)].sort_values(["PatientID", "SeriesInstanceUID"])


def problem(folder: Path, series: Any) -> str:
    """How the folder differs from what the index says of that series, or nothing."""
    files = list(folder.glob("[!.]*.dcm"))
    if len(files) != series.instanceCount:
        return f"{len(files)} of {counted(series.instanceCount, 'file')}"
    size = sum(file.stat().st_size for file in files)
    if not math.isclose(size, 1e6 * series.series_size_MB, abs_tol=10):
        return f"{size:,} bytes in place of {1e6 * series.series_size_MB:,.0f}"
    wrong = sum(not _belongs(file, series) for file in files)
    return f"{counted(wrong, 'file')} damaged, or of another series" * bool(wrong)


def _fetch(client: Any, data: Path, series: Any) -> str:
    """A series takes its place only once it is whole. Good files of an earlier try are kept."""
    stage, final = data / _STAGE / _folder(series), data / _folder(series)
    for file in stage.glob("*"):
        if file.suffix != ".dcm" or not _belongs(file, series):
            file.unlink()
    client.download_from_selection(
        downloadDir=str(data / _STAGE),
        seriesInstanceUID=series.SeriesInstanceUID,
        use_s5cmd_sync=True,
        show_progress_bar=console.err.is_terminal,
    )
    if why := problem(stage, series):  # idc-index only logs its failures.
        return why
    if final.exists():  # It was damaged, and may hold a user's own files too.
        for file in stage.iterdir():
            file.replace(final / file.name)
        os.removedirs(stage)
    else:
        os.renames(stage, final)
    return problem(final, series)


def _belongs(file: Path, series: Any) -> bool:
    try:
        frames = read_header(file)
    except InputError:
        return False
    return not isinstance(frames, str) and frames[0].series == series.SeriesInstanceUID


def _folder(series: Any) -> Path:
    """idc-index's own layout."""
    study = Path(series.collection_id, series.PatientID, series.StudyInstanceUID)
    return study / f"CT_{series.SeriesInstanceUID}"
