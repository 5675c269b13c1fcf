"""`--verify-diagnostics`: holds diagnostics against the `expected-*` comments of the input."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..system.files import Source
from .diagnostics import Diagnostic, Place

_COMMENT = re.compile(
    r"expected-(?P<severity>error|note|remark|warning)(?P<regex>-re)? *"
    r"(?:@(?P<where>[+-]\d+|above|below|unknown))? *\{\{(?P<text>.*)\}\}\s*$"
)


@dataclass(frozen=True)
class _Expectation:
    severity: str
    text: str
    pattern: re.Pattern[str]
    line: int | None
    """It is None for a diagnostic with no position."""
    comment: Place

    def describes(self, diagnostic: Diagnostic) -> bool:
        """Whether the position and the message fit, whatever the severity."""
        place = diagnostic.place
        here = (place.file, place.line) == (self.comment.file, self.line) if place else self.line is None
        return here and self.pattern.search(diagnostic.message) is not None


def mismatches(source: Source, emitted: Sequence[Diagnostic], only_expected: bool) -> list[Diagnostic]:
    """Return an error for each diagnostic that was not expected, and for each that did not come."""
    expectations = [] if source.is_bytecode else _read_expectations(source)
    met = set()
    errors = []
    for diagnostic in (each for parent in emitted for each in (parent, *parent.notes)):
        close = [expected for expected in expectations if expected.describes(diagnostic)]
        exact = [expected for expected in close if expected.severity == diagnostic.severity]
        met.update(exact)
        if exact or only_expected:
            continue
        if close:
            message = f"'{diagnostic.severity}' diagnostic emitted when expecting a '{close[0].severity}'"
            errors.append(Diagnostic("error", message, close[0].comment))
        else:
            message = f"unexpected {diagnostic.severity}: {diagnostic.message}"
            errors.append(Diagnostic("error", message, diagnostic.place))
    return errors + [
        Diagnostic("error", f'expected {unmet.severity} "{unmet.text}" was not produced', unmet.comment)
        for unmet in expectations
        if unmet not in met
    ]


def _read_expectations(source: Source) -> list[_Expectation]:
    lines = source.content[:].decode(errors="replace").split("\n")
    comments = {number: match for number, line in enumerate(lines, 1) if (match := _COMMENT.search(line))}
    expectations = []
    for number, match in comments.items():
        line: int | None
        if match["where"] == "unknown":
            line = None
        elif match["where"] in ("above", "below"):
            line = number
            while line in comments:
                line += 1 if match["where"] == "below" else -1
        else:
            line = number + int(match["where"] or 0)
        comment = Place(source.name, number, match.start() + 1)
        expectations.append(
            _Expectation(match["severity"], match["text"], _pattern(match, comment), line, comment)
        )
    return expectations


def _pattern(match: re.Match[str], comment: Place) -> re.Pattern[str]:
    # In the -re form, what stands in inner double braces is a regular expression.
    parts = re.split(r"\{\{(.*?)\}\}", match["text"]) if match["regex"] else [match["text"]]
    try:
        return re.compile("".join(f"({part})" if i % 2 else re.escape(part) for i, part in enumerate(parts)))
    except re.error as error:
        raise ValueError(f"{comment.file}:{comment.line}: invalid regular expression: {error.msg}") from error
