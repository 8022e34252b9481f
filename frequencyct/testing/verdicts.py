"""The outcome of one conformance check."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from frequencyct.calls import BadResult
from frequencyct.errors import Declined

Status = Literal["ok", "notice", "skipped", "failed"]
Verdict = tuple[str, Status, str]
"""A check's name, its status, and what is wrong."""


class Finding(NamedTuple):
    """One check in one case, such as ``units`` in ``fan beam``."""

    case: str
    check: str
    status: Status
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.case}: {self.check}: {self.detail or self.status}"


def verdict(check: str, problem: object, status: Status = "failed") -> Verdict:
    """The check passes if ``problem`` is empty. Otherwise it has that status."""
    return (check, status, str(problem)) if problem else (check, "ok", "")


def in_case(case: str, verdicts: Iterable[Verdict]) -> Iterator[Finding]:
    """Run the checks of one case, up to the first exception that the plugin raises."""
    try:
        for outcome in verdicts:
            yield Finding(case, *outcome)
    except Declined as reason:
        yield Finding(case, "runs", "skipped", str(reason))
    except BadResult as error:
        yield Finding(case, error.check, "failed", str(error))
    except (Exception, SystemExit) as error:
        yield Finding(case, "runs", "failed", f"{type(error).__name__}: {error}")
