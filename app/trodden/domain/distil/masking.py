"""Hiding what looks like a secret.

Each pattern starts at a word's edge or a literal, and never gives back what it took, so time is linear.
"""

import base64
import re
from itertools import pairwise

MASK = "[masked]"

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:.*?-----END [A-Z ]{0,50}-----|[\w+/=\s\\]*+)",
    re.DOTALL,
)
_ISSUED = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        (?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|trd_|pypi-|AIza
            |ya29\.|SG\.)(?=[\w.-]{0,60}(?:[A-Z0-9]|[a-z]{14}))[\w.-]{12,}+
        | (?:hf|npm|gsk)_[A-Za-z0-9]{20,}+
        | (?:AKIA|ASIA)[A-Z0-9]{16}
        | eyJ[\w-]{8,}+(?:\.[\w-]*+){0,4}
    )""",
    re.VERBOSE,
)
# After a label, these go on with a sentence.
_PLAIN_WORD = (
    r"(?i:a|an|the|it|its|this|never|always|only|do|don't|no|not|must|use|keep|ask|and|or|is|to|from|for|with"
    r"|when|if|flag|option)(?=[ ,]|\.?$)"
)
_FLAG = r"--(?:[a-z]{1,20}+-){0,3}?(?:password|passwd|token|secret|(?:api|access|secret)-?key)"
# In each of these, the first group is what stays.
_INTRODUCED = [
    re.compile(r"(://[^\s:/@\[]{0,100}+:)(?:[^\s/]{1,500}|(?!\d*+/)[^\s@\"',]{1,200}+)(?=@)"),
    re.compile(r"(https?://)\w{16,200}+(?=@)"),
    re.compile(r"(?i)(\bbearer )(?=\w{16}|[\w.~+/-]{0,100}(?-i:[0-9=]|[a-z][A-Z]))[\w.~+/=-]{6,}+"),
    re.compile(
        r"""(\b(?i:authorization|cookie)(?:["']?[:=]\ *+(?:b?["'])?+|["'],\ b?["'](?=\w++[ =]))
            # A scheme stays. With none, two plain words are a sentence.
            (?:(?i:bearer|basic|token)\ |(?![A-Z]?[a-z]{1,15}+\ [a-z]{1,15}+(?:[ ,]|\.?$))))
            [^\n"']++""",
        re.VERBOSE,
    ),
    re.compile(r"(?i)([?&](?:key|sig|signature|x-amz-signature|code)=)[^\s&\"']++"),
    re.compile(r"(hooks\.slack\.com/services/)[\w/]++"),
    re.compile(r"((?<!\S)(?:-u|--user) [^\s:]{1,100}+:)\S++"),
    re.compile(rf"(?i)((?<!\S){_FLAG} )(?!{_PLAIN_WORD})[^\s-]\S*+"),
    # A command as a list, which is how Python's subprocess tells of its failure.
    re.compile(rf"(?i)([\"']{_FLAG}[\"'], ?[\"'])[^\n\"']++"),
    re.compile(r"(\bsshpass -p ?|\bmysql(?:dump|admin)? (?:\S{1,100}+ ){0,8}?-p)\S++"),
    re.compile(r"(\bauth ?= ?\([\"'][^\"'\n]{0,100}+[\"'], ?[\"'])[^\n\"']++"),
    re.compile(r"(?i)(<(?:password|secret|token|api_?key)>)[^<\n]{1,500}+(?=</)"),
]
_BASIC = re.compile(r"(?i)(\bbasic )([a-z0-9+/]{6,}+)=*+")
_ASSIGNED = re.compile(
    rf"""(?P<name>(?:pass(?:words?|wd|phrase)|[_-](?:pass|pwd)|\bpwd(?!=/)|secret|(?<!unexpected\ )token
            |credentials?|session_?id|(?-i:_KEY)
            |(?:api|access|account|secret|private|signing|admin|trodden)[_\ -]?key(?:\ provided)?)
        (?:_(?:base|hash|\d{{1,2}}))?\\?(?:["']\]?)?(?::\ \w{{1,20}}+(?=\ =\ ))?
        \ {{0,3}}(?::=|(?P<colon>:)(?!:)|=>|=(?!=))[\ \t]{{0,20}}+)
        (?:(?P<opening>(?:\w{{1,30}}+\(|\[)?[bru]?(?P<quote>\\?["']))(?:(?!(?P=quote))(?:\\.|[^\n]))*+
            |(?(colon)(?!{_PLAIN_WORD}))
                (?P<bare>[^\s"',&]++(?:[,&](?![\w.-]{{1,60}}+[=:])[^\s"',&]++)*+)(?P<prose>(?=\ [a-z]))?)""",
    re.VERBOSE | re.IGNORECASE,
)
_NO_SECRET = {"none", "null", "true", "false", "missing", "expired", "invalid", "required", "undefined", MASK}
_LONG_WORD = re.compile(r"[A-Za-z0-9+/_-]{24,}+={0,2}")
_LONG_HEX = re.compile(r"(?<![0-9A-Za-z])[0-9a-fA-F]{32,}+")
# Random letters and digits change between upper case, lower case and digits far more often than names do.
RANDOM_CHANGES = 0.35


def mask_private_keys(text: str) -> str:
    """A key spans lines, so this comes before the text is split."""
    if "PRIVATE KEY" not in text:
        return text
    # In pieces, or each of many keys with no end would be searched to the end of the text.
    first, *rest = text.split("-----BEGIN ")
    return first + "".join(_PRIVATE_KEY.sub(f"{MASK}\n", f"-----BEGIN {piece}") for piece in rest)


def mask_credentials(text: str) -> str:
    """Hides what its form or its label shows to be a secret. Hashes and ids stay, so it suits prose."""
    text = _ISSUED.sub(MASK, mask_private_keys(text))
    for pattern in _INTRODUCED:
        text = pattern.sub(_after_introduction, text)
    return _ASSIGNED.sub(_after_name, _BASIC.sub(_if_login, text))


def mask(text: str) -> str:
    """Also hides any long string that looks random."""
    return _LONG_WORD.sub(_if_random, mask_credentials(text))


def _after_introduction(match: re.Match[str]) -> str:
    return match[1] + MASK


def _if_login(match: re.Match[str]) -> str:
    """HTTP's Basic scheme sends "user:password" in Base64. "A basic JavaScript app" is no such thing."""
    decoded = base64.b64decode(match[2][: len(match[2]) // 4 * 4]).decode(errors="replace")
    user, colon, _ = decoded.partition(":")
    return match[1] + MASK if colon and user.isprintable() and "\ufffd" not in user else match[0]


def _after_name(match: re.Match[str]) -> str:
    if bare := match["bare"]:
        sentence = match["colon"] and match["prose"] is not None and bare.isalpha() and bare.islower()
        if sentence or bare.lower().rstrip(".)}") in _NO_SECRET:
            return match[0]
    return f"{match['name']}{match['opening'] or ''}{MASK}"


def _if_random(match: re.Match[str]) -> str:
    word = match[0]
    kinds = [c.isupper() + 2 * c.islower() + 3 * c.isdigit() for c in word[:200]]
    changes = sum(1 for before, after in pairwise(kinds) if before and after and before != after)
    if {1, 2, 3} <= set(kinds) and changes >= RANDOM_CHANGES * len(kinds):
        return MASK
    return _LONG_HEX.sub(MASK, word)
