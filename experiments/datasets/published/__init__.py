"""The figures of Tables 1 to 4 in Wei, Shi, Chen and Liu, FrequencyCT, arXiv:2605.10583.

Methods have our names, and SSIM is in per cent. Nothing here is a result of this project.
"""

from functools import cache
from importlib.resources import files

import pandas as pd

from frequencyct.experiments.store.plan import Dose

SOURCE = "Wei et al., arXiv:2605.10583"


@cache
def scores() -> pd.DataFrame:
    """The published scores. ``settings`` has FrequencyCT's options in an ablation."""
    with files(__name__).joinpath("scores.csv").open() as file:
        return pd.read_csv(file, dtype={"dose": str}, keep_default_na=False)


@cache
def costs() -> pd.DataFrame:
    """The published time, parameters and memory of each method."""
    with files(__name__).joinpath("costs.csv").open() as file:
        return pd.read_csv(file, index_col="method")


def of(dataset: str | None, dose: Dose | None = None, method: str | None = None) -> pd.DataFrame:
    """The published scores on that dataset, at any dose and for any method unless given."""
    found = scores()[scores().dataset == dataset]
    found = found if dose is None else found[found.dose == str(dose)]
    return found if method is None else found[found.method == method]
