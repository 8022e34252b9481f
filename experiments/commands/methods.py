"""``frequencyct methods``: what can be run, and with which options."""

import inspect
from dataclasses import MISSING

from rich.padding import Padding
from rich.text import Text

from frequencyct import options
from frequencyct.experiments import console
from frequencyct.experiments.config.overrides import spell, spell_all
from frequencyct.registry import Registry


def show(registry: Registry) -> None:
    """Print each method's summary, options, search space, citation and departures."""
    for name, method in sorted(registry.methods.items()):
        declared = options.declared(method).values()
        defaults = {f.name: "?" if f.default is MISSING else f.default for f in declared}
        settings = {"options": defaults | dict(method.budgets.get("fast", {}))}
        settings |= {f"at {b}": dict(values) for b, values in method.budgets.items() if b != "fast"}
        space = [
            f"{k}={('|' if isinstance(v, list) else '..').join(map(spell, v))}"
            for k, v in method.search_space.items()
            if isinstance(v, list | tuple)
        ]
        lines = [
            (inspect.getdoc(method) or "").partition("\n")[0],
            f"trained on: {method.trained_on}; fit scope: {method.fit_scope}",
            *(f"{title}: {spell_all(values)}" for title, values in settings.items() if values),
            "tuned over: " * bool(space) + " ".join(space),
            f"source: {method.citation}" if method.citation else "",
            *(f"departure: {departure}" for departure in method.departures),
        ]
        console.out.print(name, style="bold")
        text = Text("\n".join(filter(None, lines)))
        console.out.print(Padding(text, (0, 0, 1, 2), expand=False), soft_wrap=False)
    for failure in registry.failures():
        console.err.print(failure)
