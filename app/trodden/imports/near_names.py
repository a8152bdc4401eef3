"""Names that differ only by spaces or case, which make two tasks or two steps where one was meant."""

from collections.abc import Collection, Iterable

WARNINGS_SHOWN = 10


def near_names(kind: str, names: Collection[str], stored: Iterable[str] = ()) -> list[str]:
    """A warning for each of `names` that is new, and is near to another or has space round it."""
    known = set(stored)
    first = {_plain(name): name for name in sorted(known, reverse=True)}
    warnings = []
    # The tidiest spelling is taken for the one that was meant.
    for name in sorted(set(names) - known, key=lambda name: (len(name), name.swapcase())):
        if (other := first.setdefault(_plain(name), name)) != name:
            warnings.append(
                f"The {kind} {name!r} differs from {other!r} only by spaces or case, but is another."
            )
        elif name != name.strip():
            warnings.append(f"The {kind} {name!r} has space round its name, which is kept.")
    return warnings[:WARNINGS_SHOWN]


def _plain(name: str) -> str:
    return "".join(name.split()).casefold()
