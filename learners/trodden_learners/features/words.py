"""The default encoder of text: counts of its words and signs, hashed into a short vector.

Weinberger et al. (2009), "Feature Hashing for Large Scale Multitask Learning". Stored vectors come from
this, so any change to it needs a new `NAME`.
"""

import re
import unicodedata
from collections import Counter
from zlib import crc32

import numpy as np

from trodden_learners.core.run import Floats

NAME = "words-1"
SIZE = 512
# In characters.
EACH_END = 1500

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no spaces between words.
_UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
# Not `\W`, which would also cut words at the vowel marks of Indic scripts.
_SIGNS = r"!-/:-@\[-`{-\u00bf\u060c\u061f\u0964\u2000-\u2bff\u3000-\u303f\U0001f000-\U0001faff"
_TOKEN = re.compile(rf"[^\s{_SIGNS}{_UNSPACED}]+|\S|\n")
_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")
_DIGIT = re.compile(r"\d")


def both_ends(text: str, each: int) -> str:
    """Of a long text, the parts where the instructions and the question are."""
    return text if len(text) <= 2 * each else f"{text[: each - 1]} {text[-each:]}"


def hashed(text: str) -> Floats:
    text = both_ends(unicodedata.normalize("NFKC", both_ends(text, EACH_END)), EACH_END)
    # How long a number is says more of a request than which number it is.
    text = _DIGIT.sub("0", text.casefold())
    counts = Counter(_TOKEN.findall(text))
    if not text.isascii():
        counts.update(_PAIR.findall(text))
    hashes = np.array([crc32(token.encode(errors="replace")) for token in counts], np.int64)
    signs = 1 - 2 * (hashes >> 20 & 1)
    return np.bincount(hashes % SIZE, signs * np.sqrt(list(counts.values())), SIZE).astype(np.float64)
