"""Column names: tidied, made distinct, and found however they are spelled."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from bagwood.errors import BagwoodError

CLASS_NAMES = ("class", "classes", "label", "labels")
TARGET_NAMES = (*CLASS_NAMES, "target", "outcome", "response", "y")


def tidy(text: str) -> str:
    """Removes the differences that cannot be seen: padding, kinds of space, composed accents."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())


def fold(text: str) -> str:
    """Tidies a text and removes its letter case, for comparing."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def distinct_names(header: Iterable[str]) -> list[str]:
    """An empty name becomes V and its position; repeats become x.1, x.2, as in pandas."""
    given = [tidy(name) for name in header]
    if all(given) and len(set(given)) == len(given):
        return given
    taken, seen, names = set(given), set(), []
    repeats: dict[str, int] = defaultdict(int)
    for position, name in enumerate(given, 1):
        if not name or name in seen:
            stem = name = name or f"V{position}"
            while name in taken:
                repeats[stem] += 1
                name = f"{stem}.{repeats[stem]}"
            taken.add(name)
        seen.add(name)
        names.append(name)
    return names


def find_names(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """The position of each name, or None. An exact match comes first.

    Failing that, a name finds the only one that differs just in case, spaces and underscores,
    or as B04 does from B4.
    """
    exact = {name: position for position, name in enumerate(names)}
    found = [exact.get(name) for name in wanted]
    if None not in found:
        return found
    claimed = set(found)
    offers, claims = defaultdict(list), defaultdict(list)
    for position, name in enumerate(names):
        if position not in claimed:
            offers[_loose(name)].append(position)
    for index, name in enumerate(wanted):
        if found[index] is None:
            claims[_loose(name)].append(index)
    for key, indices in claims.items():
        if len(indices) == len(offers[key]) == 1:
            found[indices[0]] = offers[key][0]
    return found


def find_name(name: str, names: Sequence[str], option: str) -> int:
    (position,) = find_names([name], names)
    if position is None:
        close = difflib.get_close_matches(name, names[:5000], n=1)
        raise BagwoodError(
            f"{option} names the column {name!r}, which is not in the table. "
            + (f"Did you mean {close[0]!r}?" if close else f"It has {listed(names, 40)}.")
        )
    return position


def near_names(wanted: Sequence[str], names: Sequence[str]) -> str:
    """A sentence that offers the names which are nearly the first few `wanted`, or ""."""
    offers, loose = [], {_loose(name): name for name in names[:5000]}
    for name in wanted[:5]:
        ends = [
            each for each in loose if each.endswith(_loose(name)) or _loose(name).endswith(each)
        ]
        close = difflib.get_close_matches(_loose(name), loose, n=1, cutoff=0.7) or ends
        offers += [f"{loose[close[0]]!r} for {name!r}"] if len(close) == 1 else []
    return f" Did you mean {', '.join(offers)}? If so, rename it." if offers else ""


def find_listed(items: Sequence[str], names: Sequence[str], option: str) -> list[int]:
    """An item that is no column's name may be several names with commas between them."""
    items = [items] if isinstance(items, str) else items
    parts = [part for item in items for part in ([item] if item in names else item.split(","))]
    return list(dict.fromkeys(find_name(part, names, option) for part in parts))


def named_like_target(names: Sequence[str]) -> str | None:
    """The only name such as "class" or "target". A "y" beside an "x" is a coordinate."""
    folded = {fold(name): name for name in names}
    found = [folded[n] for n in TARGET_NAMES if n in folded and not (n == "y" and "x" in folded)]
    return found[0] if len(found) == 1 else None


def listed(names: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _loose(name: str) -> str:
    return re.sub(r"(?<=[a-z])0+(?=\d)", "", fold(name).replace(" ", "").replace("_", ""))
