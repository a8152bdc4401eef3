"""Hiding what looks like a secret.

Each pattern starts at a word's edge or a literal, and never gives back what it took, so time is linear.
"""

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
# In each of these, the first group is what stays.
_INTRODUCED = [
    re.compile(r"(://[^\s:/@]{0,100}+:)[^\s/]{1,500}(?=@)"),
    re.compile(r"(?i)(\b(?:bearer|basic) )(?=\w{16}|[\w.~+/-]{0,100}(?-i:[0-9=]|[a-z][A-Z]))[\w.~+/=-]{6,}+"),
    re.compile(r"(?i)(\b(?:authorization|cookie)[\"']?: ?[\"']?(?:(?:bearer|basic|token) )?+)[^\n\"']++"),
    re.compile(r"(?i)([?&](?:key|sig|signature|x-amz-signature|code)=)[^\s&\"']++"),
    re.compile(r"(hooks\.slack\.com/services/)[\w/]++"),
    re.compile(r"((?<!\S)(?:-u|--user) [^\s:]{1,100}+:)\S++"),
    re.compile(r"(?i)((?<!\S)--(?:password|passwd|token|secret|api-key) )[^\s-]\S*+"),
]
_ASSIGNED = re.compile(
    r"""(?P<name>(?:pass(?:word|wd|phrase)|[_-](?:pass|pwd)|\bpwd(?!=/)|secret|(?<!unexpected\ )token
            |credentials?|(?:api|access|account|secret|private|signing|admin|trodden)[_\ -]?key)
        \\?["']?\ {0,3}(?:(?P<colon>:)(?!:)|=>|=(?!=))\ {0,3})
        (?:(?P<quote>\\?["'])(?:(?!(?P=quote))(?:\\.|[^\n]))*+
            |(?P<bare>[^\s"',&]++)(?P<prose>(?=\ [a-z]))?)""",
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
    return _ASSIGNED.sub(_after_name, text)


def mask(text: str) -> str:
    """Also hides any long string that looks random."""
    return _LONG_WORD.sub(_if_random, mask_credentials(text))


def _after_introduction(match: re.Match[str]) -> str:
    return match[1] + MASK


def _after_name(match: re.Match[str]) -> str:
    if bare := match["bare"]:
        sentence = match["colon"] and match["prose"] is not None and bare.isalpha() and bare.islower()
        if sentence or bare.lower().rstrip(".)}") in _NO_SECRET:
            return match[0]
    return f"{match['name']}{match['quote'] or ''}{MASK}"


def _if_random(match: re.Match[str]) -> str:
    word = match[0]
    kinds = [c.isupper() + 2 * c.islower() + 3 * c.isdigit() for c in word[:200]]
    changes = sum(1 for before, after in pairwise(kinds) if before and after and before != after)
    if {1, 2, 3} <= set(kinds) and changes >= RANDOM_CHANGES * len(kinds):
        return MASK
    return _LONG_HEX.sub(MASK, word)
