"""The contract that every dataset meets, built in or not."""

from typing import ClassVar


class Dataset:
    """A researcher's files, patients and splits: a frozen dataclass with a `name`."""

    name: ClassVar[str]
