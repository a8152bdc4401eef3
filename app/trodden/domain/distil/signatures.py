"""An error's signature: its words without the ids, numbers, paths and addresses that differ each time."""

import re

from trodden.domain.distil.cleaning import LINE_READ, clip, kept
from trodden.domain.distil.masking import MASK

MAX_SIGNATURE = 200

_EXTENSIONS = (
    "py|js|ts|java|rs|go|c|h|cpp|csv|json|ya?ml|toml|xml|html|txt|md|log|pdf|png|jpe?g|zip|gz|xlsx?|docx?"
)
# A group's name is what stands in for its match. `keep` is for numbers that name a cause.
_VARYING = re.compile(
    rf"""(?<![^\W_])(?:
        (?P<keep>(?i:(?:http(?:/[\d.]{{1,3}})?|status|code|error|returned|got|responded\ with)
                [\ :=]{{1,2}}[45]\d\d
                |(?:errno|winerror|os\ error|signal|exit\ (?:code|status))\ -?\d{{1,5}}
                |(?:utf|latin)-\d{{1,2}})\b
            | [45]\d\d(?=:?\ [A-Z][a-z])|^[45]\d\d(?:$|(?=:))
            | (?<=curl:\ \()\d++|[A-Z]{{1,3}}-?\d{{4}}(?=[:\]]))
        | (?P<url>[a-z][a-z0-9+]{{1,20}}://[^\s'"<>)]*[^\s'"<>).,:;])
        | (?P<time>\d{{4}}-\d\d-\d\d(?:[T\ ]\d\d:\d\d[\d:.,]*+(?:Z|[+-]\d\d:?\d\d)?)?
            | \d\d:\d\d:\d\d(?:[.,]\d++)?)
        | (?P<id>(?i:[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}})|{re.escape(MASK)})
        | (?P<address>0x[0-9a-fA-F]++|\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?::\d++)?
            | \[[0-9a-f]*+:[0-9a-f:]++\](?::\d++)?
            | [\w.+-]{{1,64}}+@[\w-]++(?:\.[\w-]++)++|(?<=host=')[\w.-]++|localhost(?::\d++)?
            | (?:[a-z0-9-]{{1,63}}+\.){{1,6}}(?:com|org|net|io|dev|internal|local)(?![\w.])(?::\d++)?)
        | (?P<path>(?:(?:~|\.\.?)?/|[A-Z]:\\++)[\w.@+~-]++(?:[/\\]++[\w.@+~-]*+)*+
            | [\w.@-]{{1,80}}+(?:/[\w.@-]++){{2,}}+
            | (?:[\w.-]{{1,80}}+/)?(?:[\w-]{{1,80}}+\.){{1,4}}(?:{_EXTENSIONS})\b)
        | (?P<n>\d++(?:[.,]\d++)*+(?=[a-zA-Z]{{0,3}}(?![^\W_])))
        | (?P<word>[A-Za-z]*+\d[A-Za-z0-9]*+)
    )""",
    re.VERBOSE,
)
# Such as sha256, int64, S3Error and OAuth2.
_NAME_WITH_DIGITS = re.compile(r"[A-Za-z]++(?:\d|16|32|64|128|256|512)(?:[A-Z][a-z]{2,}+)*+")
_COUNTED = re.compile(r"([A-Za-z]++)\d++")
_VARIES = re.compile(r"[\d/\\.@\[]")


def signature_of_line(line: str) -> str:
    text = kept(line, LINE_READ)
    return clip(_VARYING.sub(_stand_in, text) if _VARIES.search(text) else text, MAX_SIGNATURE)


def _stand_in(match: re.Match[str]) -> str:
    if match.lastgroup == "keep" or (match.lastgroup == "word" and _NAME_WITH_DIGITS.fullmatch(match[0])):
        return match[0]
    if match.lastgroup != "word":
        return f"<{match.lastgroup}>"
    counted = _COUNTED.fullmatch(match[0])
    return f"{counted[1]}<n>" if counted and counted[1].strip("abcdef") else "<id>"
