"""The files of a corpus's folder, found by the patterns and templates of its data config."""

import glob
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from artnorm_torch.data.files.disk import expanded
from artnorm_torch.data.files.text import tidy
from artnorm_torch.data.files.walking import Listing, walk
from artnorm_torch.errors import InputError

Patterns = Sequence[str] | str | None
Fields = Mapping[str, str]


def walk_tracks(root: Path) -> Listing:
    """`walk`, also without folders called `outputs`, where the commands write by default."""
    return walk(root, enters=lambda folder: folder.name != "outputs")


class Tree:
    """The files under a folder, found by patterns in any letter case, in which `*` crosses folders too."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files, self.unreachable = walk_tracks(root)
        self._relative = {path: _folded(path.relative_to(root).as_posix()) for path in self.files + self.unreachable}
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in self.files:
            self._by_name[_folded(path.name)].append(path)

    def matches(self, path: Path, patterns: Patterns, ending: str = "") -> bool:
        """Whether a path of the tree, with this `ending`, fits any of the patterns."""
        return any(fnmatchcase(self._relative[path] + ending, _folded(pattern)) for pattern in listed(patterns))

    def find(self, templates: Patterns, fields: Fields) -> Path | None:
        """The first file that a template gives once it is filled; only its folders may hold `*`."""
        escaped = {name: glob.escape(text) for name, text in fields.items()}
        for template in listed(templates):
            filled = fill(template, fields)
            pattern = str(PurePosixPath(fill(template, escaped)))
            for path in self._by_name.get(_folded(PurePosixPath(filled).name), ()):
                if self.matches(path, pattern):
                    return path
            outside = expanded(filled)
            if (outside.is_absolute() or ".." in outside.parts) and os.path.lexists(self.root / outside):
                return self.root / outside
        return None

    def place(self, template: str | Path, fields: Fields) -> Path:
        """A file that must exist, under the root or by its full path."""
        return self.find(str(template), fields) or self.root / expanded(fill(str(template), fields))


def fill(template: str, fields: Fields) -> str:
    """`template` with its `{fields}` filled in."""
    try:
        return template.format(**fields)
    except (KeyError, IndexError, AttributeError, ValueError) as error:
        needs = f"needs {error}" if isinstance(error, KeyError) else f"is not a template ({error})"
        raise InputError(f"the data config's {template!r} {needs}; the fields are {', '.join(fields)}") from error


def listed(patterns: Patterns) -> list[str]:
    """One pattern, several or none, as a list."""
    return [patterns] if isinstance(patterns, str) else list(patterns or ())


def _folded(text: str) -> str:
    return tidy(text).lower()
