"""One vocabulary of column names, for manifests, audio lists, prompt lists, channel maps and stacked tables."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from artnorm_torch.errors import InputError

# What people call each column. Letter case, spaces and punctuation do not count, nor an ending such as _file or _id.
NAMES = {
    "speaker": "speaker subject participant",
    "sex": "sex gender",
    "item": "item",
    "group": "group",
    "id": "id utt utterance",
    "sweep": "sweep",
    "prompt": "prompt",
    "track": "track ema",
    "audio": "audio wav sound",
    "labels": "labels label lab textgrid",
    "rate": "rate ratehz",
    "unit": "unit units",
    "axes": "axes",
    "markers": "markers",
    "bite_plate": "biteplate",
    "palate": "palate",
    "palate_unit": "palateunit",
    "channel": "channel audiochannel",
    "marker": "marker name sensor sensorlocation",
}
# Names that serve only where a table has none of those above, the better first.
STAND_INS = {
    "speaker": "talker subj spk spkr informant client clientfamily clientsurname clientsurnamegivennames",
    "item": "prompt sentence stimulus text transcript word",
    "prompt": "sentence stimulus text transcript word item",
    "sweep": "trial number track",
    "track": "pos",
    "audio": "wave speech recording",
    "channel": "ch chan",
    "marker": "coil pellet articulator bodypart bodyparts point knot",
}
FILE_NAMES = ("file", "filename", "filepath", "path")  # whichever file the table is chiefly a list of
FILE_ENDING = re.compile(r"(?<=.)(file(name|path)?|path)$")
ID_ENDING = re.compile(r"(?<=.)(id|name|code|number|num|no|nr)$")

TIMES = {
    "start": "start begin beginning beg onset tmin xmin from",
    "end": "end finish stop tmax xmax to",
    "offset": "offset",
    "duration": "duration dur",
    "audio_offset": "audiooffset",
}
TIME_MEANINGS = {name: meaning for meaning, names in TIMES.items() for name in names.split()}
TIME = re.compile(
    rf"(?:t|time|seg|segment|utt|utterance|clip)?(?P<name>{'|'.join(TIME_MEANINGS)})(?P<time>time)?(?:in)?"
    r"(?P<unit>s|secs?|seconds?|ms|msecs?|milliseconds?|samples?|frames?)?"
)


class Column(NamedTuple):
    """The `name` under which a column's cells are read, and the `unit` that its title gives a time."""

    name: str
    unit: str = ""


@lru_cache(maxsize=4096)
def spelled(title: str) -> str:
    """`title` in lower case, with underscores between its words.

    >>> spelled(" Start Time (s)")
    'start_time_s'
    """
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", title).casefold()).strip("_")


@lru_cache(maxsize=4096)
def stem(title: str) -> str:
    """`title` without separators, and without an ending such as _file or _id.

    >>> stem("Trial No."), stem("wav_filename")
    ('trial', 'wav')
    """
    return ID_ENDING.sub("", FILE_ENDING.sub("", _joined(title)))


def tag_name(title: str) -> str:
    """What a column with no meaning of its own is called as a tag."""
    return re.sub(r"(?<=.)_(file|path|name|id)$", "", spelled(title))


def find_columns(titles: Sequence[str], meaning: str, is_main: bool = False) -> list[int]:
    """The columns that best name `meaning`: none, one or, if they are named equally well, several.

    Args:
        is_main: whether a column called file or path has this meaning.
    """
    ranks = [_rank(title, meaning, is_main) for title in titles]
    best = min((rank for rank in ranks if rank is not None), default=None)
    return [index for index, rank in enumerate(ranks) if rank is not None and rank == best]


def name_columns(titles: Sequence[str], meanings: Collection[str], main: str | None = None) -> list[Column]:
    """What each column is: one of `meanings`, or else a tag.

    Args:
        meanings: keys of `NAMES`; `span` for start, end and duration; and `audio_offset`.
        main: the meaning of a column called file or path.

    >>> [column.name for column in name_columns(["Path", "onset", "offset", "Mood"], ["audio", "span"], "audio")]
    ['audio', 'start', 'end', 'mood']
    """
    columns = _time_columns(titles, meanings)
    for meaning in NAMES:
        found = find_columns(titles, meaning, meaning == main) if meaning in meanings else []
        columns |= {index: Column(meaning) for index in found}
    names = [column.name for column in columns.values()]
    for name in names:
        if names.count(name) > 1:
            rivals = [titles[index] for index, column in columns.items() if column.name == name]
            raise InputError(f"two columns mean {name!r}: {' and '.join(rivals)}")

    tags = {index: tag_name(title) for index, title in enumerate(titles) if index not in columns}
    taken = [*tags.values(), *meanings, *names]
    for index, tag in tags.items():
        name = tag if taken.count(tag) == 1 else spelled(titles[index])
        if name and name in (column.name for column in columns.values()):
            raise InputError(f"two columns mean {name!r}")
        columns[index] = Column(name)
    return [columns[index] for index in range(len(titles))]


def _joined(title: str) -> str:
    return spelled(title).replace("_", "")


@lru_cache(maxsize=4096)
def _rank(title: str, meaning: str, is_main: bool) -> int | None:
    """How well `title` names `meaning`, 0 being best; None if it does not."""
    joined = _joined(title)
    names = NAMES[meaning].split()
    if joined in names or FILE_ENDING.sub("", joined) in names or (is_main and joined in FILE_NAMES):
        return 0
    if stem(title) in names:
        return 1
    stand_ins = STAND_INS.get(meaning, "").split()
    for penalty, name in enumerate((joined, stem(title))):
        if name in stand_ins:
            return 2 + stand_ins.index(name) + penalty * len(stand_ins)
    return None


def _time_columns(titles: Sequence[str], meanings: Collection[str]) -> dict[int, Column]:
    """The columns of times, by their place."""
    matches = {index: TIME.fullmatch(_joined(title)) for index, title in enumerate(titles)}
    times = {index: match for index, match in matches.items() if match}
    words = {match["name"] for match in times.values()}
    columns = {}
    for index, match in times.items():
        meaning = TIME_MEANINGS[match["name"]]
        if (meaning if meaning == "audio_offset" else "span") not in meanings:
            continue
        unit = match["unit"] or ""
        # SpeechBrain counts start and stop in samples.
        if unit.startswith(("sample", "frame")) or (match["name"] == "stop" and not (unit or match["time"])):
            if meaning == "duration" and len(times) == 1:
                continue
            raise InputError(f"its column {titles[index]} may be samples or seconds; give start and end, in seconds")
        name = _meaning_of_offset(words) if meaning == "offset" else meaning
        columns[index] = Column(name, "ms" if unit.startswith("m") else "")
    if "span" in meanings and not words - {"audiooffset"}:
        _refuse_unknown_span(titles)
    return columns


def _meaning_of_offset(words: Collection[str]) -> str:
    """To a phonetician an offset is where a sound ends, and to NeMo where a segment starts."""
    meanings = {TIME_MEANINGS[word] for word in words}
    if "onset" in words:
        return "end"
    if "start" in meanings:
        raise InputError("beside a start, the column offset is ambiguous; call it end or audio_offset, or remove it")
    return "start"


def _refuse_unknown_span(titles: Sequence[str]) -> None:
    """Two columns such as word_start and word_end, if ignored, would give the whole recording in silence."""
    starts = [title for title in titles if re.search(r"(^|_)(start|begin|onset)(_|$)", spelled(title))]
    ends = [title for title in titles if re.search(r"(^|_)(end|stop|offset)(_|$)", spelled(title))]
    if starts and ends:
        raise InputError(
            f"its columns {starts[0]} and {ends[0]} may mark a part of each recording; if so, call them start and "
            "end, and if not, give them names without those words"
        )
