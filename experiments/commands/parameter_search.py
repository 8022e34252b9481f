"""One method's search over the ranges that it declares."""

import math
from typing import Any

import optuna
from optuna import distributions
from optuna.trial import TrialState

from frequencyct import keys, options
from frequencyct.denoiser import Denoiser
from frequencyct.errors import require

_RANDOM_TRIALS = 5  # Before Optuna's TPE starts to model the scores.
_DIGITS = 3


class ParameterSearch:
    """Proposes values for a method's options. Those in ``fixed`` are not searched.

    The first trial is the method as it is, so tuning never makes it worse on these scans. The
    trials depend only on the method and on its earlier scores, so a rerun repeats them.
    """

    def __init__(self, method: Denoiser, fixed: dict[str, Any]) -> None:
        self._fields = options.fields_of(method)
        for name in method.search_space:
            what = f"field in {method.name}'s search_space"
            options.require_known(what, name, self._fields)
        self.space = {
            name: _distribution(f"{method.name}'s search_space for {name}", declared)
            for name, declared in method.search_space.items()
            if name not in fixed
        }
        self._choices = method.search_space
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        seed = int(keys.digest(method.name)[:8], 16)
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self._trial: optuna.Trial | None = None

    def ask(self) -> dict[str, Any]:
        """The next trial's values, which `tell` must then score."""
        if not self._study.trials:
            return {}
        self._trial = self._study.ask(self.space)
        return {name: self._value(name, drawn) for name, drawn in self._trial.params.items()}

    def tell(self, score: float) -> None:
        """Record the score of the last trial. NaN stands for a trial that failed."""
        value, state = (
            (None, TrialState.FAIL) if math.isnan(score) else (score, TrialState.COMPLETE)
        )
        if self._trial:
            self._study.tell(self._trial, value, state)
            return
        known = {
            name: default for name in self.space if (default := self._default(name)) is not None
        }
        space = {name: self.space[name] for name in known}
        self._study.add_trial(
            optuna.create_trial(state=state, value=value, params=known, distributions=space)
        )

    def _value(self, name: str, drawn: Any) -> Any:
        declared = self._choices[name]
        if isinstance(declared, list):
            return declared[drawn]
        low, high = declared
        if not isinstance(drawn, float):
            return drawn
        return min(max(float(f"{drawn:.{_DIGITS}g}"), low), high)

    def _default(self, name: str) -> Any:
        """The method's own value as Optuna knows it, or None if that lies outside the space."""
        declared, default = self._choices[name], self._fields[name]
        if isinstance(declared, list):
            return declared.index(default) if default in declared else None
        return (
            default
            if isinstance(default, int | float) and declared[0] <= default <= declared[1]
            else None
        )


def _distribution(what: str, declared: Any) -> distributions.BaseDistribution:
    """Choices go by their index, since Optuna takes no tuple as a value."""
    if isinstance(declared, list) and declared:
        return distributions.CategoricalDistribution(range(len(declared)))
    require(
        isinstance(declared, tuple)
        and len(declared) == 2
        and all(isinstance(end, int | float) and math.isfinite(end) for end in declared)
        and declared[0] < declared[1],
        f"{what} must be a (low, high) range or a list of choices, got {declared!r}",
    )
    low, high = declared
    whole = isinstance(low, int) and isinstance(high, int)
    kind = distributions.IntDistribution if whole else distributions.FloatDistribution
    return kind(low, high, log=0 < 5 * low <= high)
