"""An event log in XES, as one flat object for each event."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from trodden.domain.fields import Json
from trodden.imports.rows import Row, Unreadable
from trodden.imports.text import TextFile

PIECE = 2**16


def read_xes(file: TextFile) -> Iterator[Row]:
    """A case's own attributes get "case:" before their names, as in the CSV that mining tools write."""
    for number, trace in enumerate(_traces(file), 1):
        case = {f"case:{key}": value for key, value in _attributes(trace).items()}
        for position, event in enumerate(trace.iterfind("{*}event"), 1):
            yield Row(f"trace {number}, event {position}", case | _attributes(event))


def _traces(file: TextFile) -> Iterator[Element]:
    parser: XMLPullParser[Element] = XMLPullParser(["end"])
    with file.open() as source:
        try:
            piece = source.read(PIECE).lstrip("\ufeff \t\n")
            while piece:
                parser.feed(piece)
                for *_, element in parser.read_events():
                    if isinstance(element, Element) and element.tag.rpartition("}")[2] == "trace":
                        yield element
                        element.clear()
                piece = source.read(PIECE)
            parser.close()
        except ParseError as error:
            raise Unreadable(f"it is XES, but damaged or cut short: {error}.") from None


def _attributes(holder: Element) -> Json:
    return {key: each.get("value") for each in holder if (key := each.get("key"))}
