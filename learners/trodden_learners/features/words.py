"""The default encoder of text: counts of its words and signs, hashed into a short vector.

Weinberger et al. (2009), "Feature Hashing for Large Scale Multitask Learning". Stored vectors come from
this, so any change to it needs a new `NAME`.
"""

import re
import unicodedata
from collections import Counter
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from trodden_learners.core.run import Floats

NAME = "words-1"
SIZE = 512
# In characters.
EACH_END = 1500

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no spaces between words.
_UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
# Not `\W`, which would also cut words at the vowel marks of Indic scripts.
_SIGNS = r"!-/:-@\[-`{-\u00bf\u060c\u061f\u0964\u2000-\u2bff\u3000-\u303f\U0001f000-\U0001faff"
_TOKEN = re.compile(rf"[^\s{_SIGNS}]+|\S|\n")
_RUN = re.compile(rf"[{_UNSPACED}]+")
_DIGIT = re.compile(r"\d")
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def both_ends(text: str, each: int) -> str:
    """Of a long text, the parts where the instructions and the question are."""
    return text if len(text) <= 2 * each else f"{text[: each - 1]} {text[-each:]}"


def hashed(text: str) -> Floats:
    text = both_ends(unicodedata.normalize("NFKC", both_ends(text, EACH_END)), EACH_END)
    # How long a number is says more of a request than which number it is.
    text = _DIGIT.sub("0", text.casefold())
    runs = [] if text.isascii() else _RUN.findall(text)
    words = Counter(_TOKEN.findall(_RUN.sub(" ", text) if runs else text))
    hashes = np.array([crc32(word.encode(errors="replace")) for word in words], np.uint64)
    vector = _summed(hashes, list(words.values()))
    return vector + _summed(*_characters_and_pairs(runs)) if runs else vector


def _characters_and_pairs(runs: list[str]) -> tuple[NDArray[np.uint64], list[int]]:
    """Their hashes and counts. They are too many to hash one by one."""
    points = np.frombuffer("\0".join(runs).encode("utf-32-le"), "<u4").astype(np.uint64)
    pairs = (points[:-1] << 32 | points[1:])[points[:-1] * points[1:] > 0]
    tokens, counts = np.unique(np.concatenate((points[points > 0], pairs)), return_counts=True)
    mixed = tokens * _GOLDEN
    return (mixed ^ mixed >> 32) * _GOLDEN >> 32, counts.tolist()


def _summed(hashes: NDArray[np.uint64], counts: list[int]) -> Floats:
    signs = 1.0 - 2 * (hashes >> 20 & 1)
    return np.bincount((hashes % SIZE).astype(np.intp), signs * np.sqrt(counts), SIZE).astype(np.float64)
