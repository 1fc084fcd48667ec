"""How a field's place in an event is written: `userId|anonymousId`, or `properties.products[].product_id`."""

import re

Path = tuple[str | None, ...]  # the keys from the top
EACH = None  # in place of a key: each element of an array
MAX_PATH_CHARACTERS, MAX_ALTERNATIVES, MAX_DEPTH = 512, 8, 8
_STEP = re.compile(r"([^.\[\]]+)(\[\])?")


def paths_of(written: str) -> list[Path]:
    """Where to look, in order. A key may hold dots and bars itself, and then comes first. Raises `ValueError`."""
    if len(written) > MAX_PATH_CHARACTERS:
        raise ValueError(f"a path has at most {MAX_PATH_CHARACTERS} characters")
    if len(alternatives := written.split("|")) > MAX_ALTERNATIVES:
        raise ValueError(f"a path has at most {MAX_ALTERNATIVES} alternatives")
    paths: list[Path] = [(written,)]
    for alternative in map(str.strip, alternatives):
        if len(parts := alternative.split(".")) > MAX_DEPTH:
            raise ValueError(f"a path is at most {MAX_DEPTH} keys deep")
        above: Path = ()
        for depth, part in enumerate(parts):
            if "[]" not in (rest := ".".join(parts[depth:])):
                paths.append((*above, rest))
            if not (step := _STEP.fullmatch(part)):
                break
            above += (step[1], EACH) if step[2] else (step[1],)
        else:
            paths.append(above)
    return list(dict.fromkeys(paths))


def arrays_on(path: Path) -> list[Path]:
    """The path to the elements of each, from the outermost."""
    return [path[: depth + 1] for depth, key in enumerate(path) if key is EACH]
