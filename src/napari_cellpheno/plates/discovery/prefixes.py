"""Which part of the text before the well names a plate, and which a treatment."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

# A hyphen is more often within a name, as in HT-29, so it is tried second.
_WORDS = (re.compile(r"[^_ /]+"), re.compile(r"[^_ /-]+"))
_PLATE_NUMBER = re.compile(
    r"(?<![a-z])(?:plate|pl|rep(?:licate)?|run|batch|exp)[ _-]?[0-9]+|(?<![a-z])p[0-9](?![0-9])"
    r"|(?<![a-z])p0[0-9]+|(?<![a-z])plate[ _-]?[a-z](?![a-z])",
    re.IGNORECASE,
)
_BARCODE = re.compile(r"[0-9]{6,}")


def plates_of_prefixes(files: Iterable[tuple[str, str, str]]) -> dict[str, str]:
    """The plate of each prefix, from the prefix, well and channel of each file.

    Prefixes are of one plate unless they share a well, or number their plates. A plate is named by
    the fewest first or last words that tell it from the others.
    """
    images: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for prefix, well, channel in set(files):
        images[prefix].add((well, channel))
    numbers = _plate_numbers(images)

    def is_one_plate(prefixes: list[str]) -> bool:
        held = [image for prefix in prefixes for image in images[prefix]]
        return len(set(held)) == len(held) and len({numbers[prefix] for prefix in prefixes}) == 1

    best = {prefix: [prefix] for prefix in images}
    for plates in _groupings(images):
        if len(plates) < len(best) and all(map(is_one_plate, plates.values())):
            best = plates
    return {
        prefix: name if len(each) > 1 else prefix for name, each in best.items() for prefix in each
    }


def _groupings(prefixes: Collection[str]) -> Iterator[dict[str, list[str]]]:
    """The prefixes by none of their words, by the first, by the last, by the first two, ..."""
    for word in _WORDS:
        words = {prefix: word.findall(prefix) for prefix in prefixes}
        for count in range(max(map(len, words.values()), default=0)):
            for part in (slice(count), slice(-count, None)):
                groups = defaultdict(list)
                for prefix in prefixes:
                    groups["_".join(words[prefix][part])].append(prefix)
                yield groups


def _plate_numbers(images: dict[str, set[tuple[str, str]]]) -> dict[str, tuple[str, ...]]:
    """The numbers by which each prefix names its plate, if all of them do."""
    # Long numbers that each go with a single well are compounds', not barcodes.
    several_wells = (len({well for well, _ in each}) > 1 for each in images.values())
    kinds = [_PLATE_NUMBER, _BARCODE] if len(images) < 3 or any(several_wells) else [_PLATE_NUMBER]
    numbers: dict[str, tuple[str, ...]] = dict.fromkeys(images, ())
    for kind in kinds:
        if all(map(kind.search, images)):
            numbers = {prefix: (*seen, *kind.findall(prefix)) for prefix, seen in numbers.items()}
    return numbers
