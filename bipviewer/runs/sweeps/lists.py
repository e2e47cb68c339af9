"""Lists of knob values, as people type them."""

import re

from bipviewer.core.errors import InputError
from bipviewer.core.knobs import Knob, KnobValue

MAX_CELLS = 20_000


def parse_list(knob: Knob, text: str) -> list[KnobValue]:
    """Return the values in `text`, parted by commas, spaces or semicolons. "0-4" is five seeds.

    As in `Knob.parse`, "0,01" and "5,000" are single numbers. So are the two in "0,1 0,5".
    Text that the knob could take both as one number and as two, such as "12,500", is refused.
    """
    words = re.split(r"\s*;\s*|,?\s+", text.strip(" ,;"))
    if len(words) == 1 and not re.search(r",0\d", text):
        if knob.kind is float and re.fullmatch(r"0,\d+", words[0]):
            tail = words[0][2:]
            raise InputError(f"{knob.title}: write 0.{tail} for one number, or 0.0,{tail} for two.")
        words = _parted(knob, words[0])
    elif re.search(r"\d,\s+\S", text):
        # Commas part this list, so one inside a word may be meant to part it too.
        for word in words:
            if re.fullmatch(r"[1-9]\d*,[1-9]\d*", word):
                raise InputError(
                    f"{knob.title}: {word} could be one number or two. "
                    "Part the list with semicolons, or put a space after each comma."
                )
    return [value for word in words for value in _values(knob, word)]


def _parted(knob: Knob, word: str) -> list[str]:
    """Part `word` at its commas, unless it has one that may group thousands."""
    parts, joined = word.split(","), word.replace(",", "")
    if not re.fullmatch(r"[1-9]\d{0,2},\d{3}", word):
        return parts
    readings = [joined, ".".join(parts)] if knob.kind is float else [joined]
    single = [reading for reading in readings if _takes(knob, reading)]
    if not single:
        return parts
    if not all(_takes(knob, part) for part in parts):
        return [word]
    raise InputError(
        f"{knob.title}: {word} is ambiguous, as it could be one number or two. "
        f"Write {' or '.join(single)} for one, or '{parts[0]}, {parts[1]}' for two."
    )


def _takes(knob: Knob, word: str) -> bool:
    try:
        knob.parse(word)
    except InputError:
        return False
    return True


def _values(knob: Knob, word: str) -> list[KnobValue]:
    span = re.fullmatch(r"(\d+)[-–](\d+)", word)
    if not span or knob.kind is not int:
        return [knob.parse(word)]
    first, last = (int(knob.parse(end)) for end in span.groups())
    if not 0 <= last - first < MAX_CELLS:
        raise InputError(f"{knob.title}: {word} must rise, and by less than {MAX_CELLS:,}.")
    return list(range(first, last + 1))
