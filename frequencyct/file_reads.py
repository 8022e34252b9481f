"""Which files a plugin reads, so that its results are computed again when one of them changes.

Python tells an audit hook of every file that it opens or imports. A reader in C or Rust, such as
h5py or safetensors, tells it nothing, so the files that a plugin only names count too.
"""

from __future__ import annotations

import ast
import glob
import os
import re
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import source_from_cache
from itertools import islice, product
from pathlib import Path
from typing import Any

from frequencyct import options, sources

Stamp = tuple[int, int, int, int] | None
"""A file's size, inode, and times of modification and change. None if there is no such file."""

_WRITES = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
_CLOCK_TICK_NS = 20_000_000  # A file's times lag behind the clock by up to this.
_FILE_NAME = re.compile(r"[^\n]*[\w*]\.[A-Za-z]\w{0,15}")
_MATCHES = 10_000  # Of one pattern, or in one folder.
_PYTHON = tuple(
    {os.path.realpath(sysconfig.get_path(name)) + os.sep for name in ("stdlib", "platstdlib")}
)


@dataclass
class Reads:
    """Paths as the plugin gave them, each with its `Stamp` from before it was used.

    Attributes:
        opened: The files that it opened to read, or imported.
        named: Those that it may have read unseen, and the folders that it listed.
        written: Those that it made itself.
        folder: Where relative paths start.
    """

    opened: dict[str, Stamp] = field(default_factory=dict)
    named: dict[str, Stamp] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)
    folder: str = field(default_factory=os.getcwd)

    def __or__(self, later: Reads) -> Reads:
        return Reads(self.opened | later.opened, self.named | later.named)

    def discard(self, unwanted: Callable[[Path], bool]) -> None:
        """Forget each file read whose real path passes the given test."""
        for found in (self.opened, self.named):
            for name in [name for name in found if unwanted(Path(os.path.realpath(name)))]:
                del found[name]


_ACTIVE: list[Reads | None] = [None]
READ_ON_LOADING: dict[type, Reads] = {}
"""For each plugin's class, the `recording` of its import and of its constructor."""


@contextmanager
def of_plugin(plugin: object, first: bool) -> Iterator[Reads]:
    """What the plugin reads in the block, or read on loading. It is complete when the block ends.

    Its ``first`` call also gets the files that it names.
    """
    named = {name: stamp(name) for name in (_named(plugin) if first else ())}
    reads = READ_ON_LOADING.get(type(plugin), Reads()) | Reads(named=named)
    try:
        with recording(reads):
            yield reads
    finally:
        code = {file.path.resolve() for file in sources.source_files(type(plugin)).values()}
        reads.discard(code.__contains__)  # The code's key has these.


@contextmanager
def paused() -> Iterator[None]:
    """Record no reads in the block. It is for our own code, where a plugin calls that back."""
    _ACTIVE.append(None)
    try:
        yield
    finally:
        _ACTIVE.pop()


def stamp(name: str) -> Stamp:
    """A value that changes whenever the file does. ``$NAME`` is the file in that variable."""
    try:
        status = resolved(name).stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def resolved(name: str) -> Path:
    """The path that a name in `Reads` stands for."""
    return Path(os.environ.get(name[1:], name) if name.startswith("$") else name)


@contextmanager
def recording(reads: Reads | None = None) -> Iterator[Reads]:
    """Add to ``reads`` what this process reads in the block."""
    _add_hook()
    reads, start = reads or Reads(), time.time_ns() - _CLOCK_TICK_NS
    _ACTIVE.append(reads)
    try:
        yield reads
    finally:
        _ACTIVE.pop()
        _drop_outputs(reads, start)


def _drop_outputs(reads: Reads, start_ns: int) -> None:
    """C code and other programs write unseen, so what changed since the start is taken as theirs.

    A file that changed only after it was opened stays: someone replaced it under the plugin.
    """
    end_ns = time.time_ns()
    reads.written |= {n for n, old in reads.opened.items() if old and start_ns <= old[3] <= end_ns}
    reads.written |= {n for n, old in reads.named.items() if old != stamp(n)}
    written = {Path(os.path.realpath(name)) for name in reads.written}
    reads.discard(lambda path: path in written or not _is_input(path))
    reads.written = {name for name in reads.written if _is_input(Path(os.path.realpath(name)))}


@cache
def _add_hook() -> None:
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if (reads := _ACTIVE[-1]) is None or event not in _EVENTS:
        return

    def path(given: Any) -> str:
        """Many plugins change to their own folder."""
        return os.fsdecode(given if os.getcwd() == reads.folder else os.path.abspath(given))

    with suppress(TypeError, ValueError, OSError):  # A file descriptor is no path.
        given = arguments[_EVENTS[event]]
        if event == "open" and arguments[2] & _WRITES:
            reads.written.add(path(given))
        elif event == "subprocess.Popen":
            words = list(map(os.fsdecode, given if isinstance(given, list | tuple) else [given]))
            for word in filter(os.path.isfile, {*words, *re.split(r"[\s=]", " ".join(words))}):
                reads.named.setdefault(path(word), stamp(word))
        elif event in ("os.listdir", "os.scandir"):
            if "importlib" not in sys._getframe(1).f_code.co_filename:
                reads.named.setdefault(name := path(given or "."), stamp(name))
        else:
            name = source_from_cache(name) if (name := path(given)).endswith(".pyc") else name
            reads.opened.setdefault(name, stamp(name))


# The audit events that tell of a file, each with the place of its path among the arguments.
_EVENTS = dict.fromkeys(("open", "ctypes.dlopen", "sqlite3.connect", "os.listdir", "os.scandir"), 0)
_EVENTS |= {"import": 1, "subprocess.Popen": 1}


def _is_input(path: Path) -> bool:
    """Not the system's files, nor the code of Python, a library or this project."""
    if path.parts[1:2] in (("proc",), ("sys",), ("etc",)) or "__pycache__" in path.parts:
        return False
    if sources.is_library(str(path)):  # A library may ship weights.
        is_code = {".py", ".so", ".pyd", ".dll"} & set(path.suffixes)
        return path.is_file() and not is_code and not path.parent.name.endswith("-info")
    special = path.exists() and not (path.is_file() or path.is_dir())
    return not (special or str(path).startswith(_PYTHON) or sources.is_project_file(path))


def _named(plugin: object) -> set[str]:
    """The files that its fields, its modules' variables or any text in its code may name."""
    kind = type(plugin)
    files = {n: f for n, f in sources.source_files(kind).items() if not sources.is_built_in(n)}
    fields = set(_texts(options.fields_of(plugin)))
    variables = [vars(kind), *(vars(sys.modules[name]) for name in files if name in sys.modules)]
    public = [value for found in variables for name, value in found.items() if name[:2] != "__"]
    texts = {*fields, *_texts(public), *(t for f in files.values() for t in _literals(f.content))}
    texts = {os.path.expanduser(text) for text in texts if 0 < len(text) < 1000}

    roots = {"", *(str(file.path.parent) for file in files.values())}
    joined = {os.path.join(root, text) for root, text in product(roots, texts)}
    folders = roots | set(filter(os.path.isdir, joined))
    folders |= {os.path.dirname(root) for root in roots}
    named = set(filter(os.path.isfile, joined))
    for text in filter(_FILE_NAME.fullmatch, texts):
        for name in (os.path.join(folder, text) for folder in folders):
            # A file that is absent counts too, since the plugin may use it once it is there.
            named.update(islice(glob.iglob(name), _MATCHES) if "*" in text else [name])
    for folder in filter(os.path.isdir, fields - {"."}):
        inside = islice(Path(folder).iterdir(), _MATCHES)
        named.update(str(file) for file in inside if file.is_file())
    variables_set = (text for text in texts if text.isupper() and text.isidentifier())
    return named | {f"${text}" for text in variables_set if resolved(f"${text}").is_file()}


def _texts(value: object, depth: int = 3) -> Iterator[str]:
    if isinstance(value, str | Path):
        yield str(value)
    elif isinstance(value, Mapping | list | tuple) and depth:
        for item in islice(value.values() if isinstance(value, Mapping) else value, _MATCHES):
            yield from _texts(item, depth - 1)


@cache
def _literals(source: bytes) -> set[str]:
    """The texts in Python code. An f-string has a * for each value that is put in."""
    texts = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.JoinedStr):
            texts.add(
                "".join(str(p.value) if isinstance(p, ast.Constant) else "*" for p in node.values)
            )
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            texts.add(node.value)
    return {text for text in texts if "\0" not in text and text != "/"}
