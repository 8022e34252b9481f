"""``frequencyct calibrate``: the photon count at which FBP matches a score, or real pairs."""

from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Table

from frequencyct.errors import InputError, require
from frequencyct.experiments import console
from frequencyct.experiments.commands.session import Session
from frequencyct.experiments.config import overrides
from frequencyct.experiments.config.paths import Paths
from frequencyct.experiments.datasets.dataset import SelectedDataset
from frequencyct.experiments.planning import photons
from frequencyct.metrics import Scores
from frequencyct.simulate import Simulation


def calibrate(arguments: Sequence[str], paths: Paths, target: str | None, count: int) -> None:
    """Fit and print the photon count of each dataset, on ``count`` slices.

    ``target`` is ``published``, ``pairs``, or a PSNR in dB. The default is the published score if
    there is one, and else the real pairs.
    """
    require(paths.data, "calibrate needs --data DIR")
    session = Session(["method=fbp", *arguments], paths)
    typed = overrides.parse(session.arguments)
    asked = session.experiment.tables[0].columns
    require(
        len({column.label for column in asked}) == 1, "calibrate takes one value of each option"
    )
    dose = None
    if "dose" in typed:
        dose = overrides.single({"dose": typed["dose"]})["dose"]
        require(
            not isinstance(dose, str),
            "dose is the fraction of the full dose that the target has, as 0.25",
        )
    simulation, protocol = Simulation(**asked[0].simulation), session.experiment.settings.protocol
    require(
        simulation.noise_model == Simulation.noise_model,
        "calibrate fits the photon count of the default noise model: drop simulation.noise_model",
    )
    datasets = [dataset for group in session.datasets().values() for dataset in group]
    for dataset in datasets:
        dataset.source.require_fittable_photons()
    held = [dataset for dataset in datasets if dataset.outside_test(False)]
    sources = "".join(f" {dataset.named.how_to_get}" for dataset in datasets if dataset.named)
    require(
        held,
        f"no training or tuning patient is under --data, and test patients are not used.{sources}",
    )
    for dataset in held:
        _calibrate(dataset, simulation, protocol, dose, target, count)


def _calibrate(
    dataset: SelectedDataset,
    simulation: Simulation,
    protocol: str,
    dose: float | None,
    target: str | None,
    count: int,
) -> None:
    rows = photons.published_fbp(dataset)
    known = {row.dose: Scores(row.psnr, row.ssim / 100, row.rmse) for row in rows.itertuples()}
    target = target or ("published" if known or not dataset.has_pairs else "pairs")
    if target == "published":
        require(
            known, f"{dataset.name} has no published FBP score. Give --to PSNR, or --low-dose DIR."
        )
        dose = dose or next(iter(known))
        require(dose in known, f"{dataset.name}'s published doses are {', '.join(map(str, known))}")
    elif target != "pairs":
        psnr = _number(target)
    require(
        dose or (target == "pairs" and dataset.named),
        "say which dose the target has, as a fraction of the full one: dose=0.25",
    )
    chosen = photons.sample(dataset, target == "pairs", count)
    require(chosen, f"{dataset.name} has no real low-dose images that match its full-dose ones")
    scorer, named = photons.FbpScorer(chosen, simulation), dataset.named
    doses: Any = [dose or (named and named.real_dose(pick.series.patient)) for pick, _ in chosen]
    lines: list[tuple[str, Sequence[float]]] = []
    if target == "pairs":
        real = scorer.real_scores()
        fitted = scorer.fit(real.psnr, doses, "clean-fbp")
        lines += _beside(
            "Real pairs", real, "Added noise (fitted)", scorer.scores(fitted, doses, "clean-fbp")
        )
    elif target == "published":
        fitted = scorer.fit(known[doses[0]].psnr, doses, protocol)
    else:
        fitted = scorer.fit(psnr, doses, protocol)
        lines.append((f"Ours at {doses[0]:.0%} (fitted)", scorer.scores(fitted, doses, protocol)))
    for other, theirs in known.items():
        role = "fitted" if target == "published" and other == dose else "not fitted"
        ours = scorer.scores(fitted, [other] * len(chosen), protocol)
        lines += _beside(f"Published at {other:.0%}", theirs, f"Ours at {other:.0%} ({role})", ours)
    where = " outside the test set" * dataset.has_splits
    heading = (
        f"{dataset.name}: {fitted:,.0f} photons a ray at full dose, from "
        f"{photons.describe(chosen)}{where}, under protocol={protocol}."
    )
    console.out.print(console.one_line(heading))
    grid = Table("FBP", "PSNR (dB)", "SSIM (%)", "RMSE (HU)", box=box.SIMPLE)
    for column in grid.columns[1:]:
        column.justify = "right"
    for title, values in lines:
        sign = "+" * (title == "Difference")
        grid.add_row(
            title, *(f"{x * k:{sign}.2f}" for x, k in zip(values, (1, 100, 1), strict=True))
        )
    console.out.print(grid)
    option = f"datasets.{dataset.name}" if named else "dataset"
    console.out.print(f"Give a sweep {option}.photons={fitted:.0f}")


def _beside(
    first: str, theirs: Scores, second: str, ours: Scores
) -> list[tuple[str, Sequence[float]]]:
    gaps = [a - b for a, b in zip(ours, theirs, strict=True)]
    return [(first, theirs), (second, ours), ("Difference", gaps)]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(
            f"--to takes published, pairs, or a PSNR such as 33.1, not {text!r}"
        ) from None
