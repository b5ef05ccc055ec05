"""The one way in which ids of scans, visits and people are compared."""

import hashlib
import re
import unicodedata
from functools import lru_cache

from engine.scans.volume_files.formats import scan_name

# A spreadsheet turns 007 into 7, and a data frame turns that into 7.0.
WHOLE_NUMBER = re.compile(r"0*(\d+?)([.,]0+)?")
HASH_DIGITS = 32


def folded(text: str) -> str:
    """What is left of a text when case, spacing and the way accents are encoded do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=2**16)
def id_key(name: str) -> str:
    """Return what is equal for all spellings of one id: without case, zeros or a file ending."""
    key = scan_name(folded(name)).removesuffix(".dcm")
    return number[1] if (number := WHOLE_NUMBER.fullmatch(key)) else key


def hash_id(name: str) -> str:
    """Return a hash that is equal for all spellings of one id, or "" for no id."""
    return _digest(id_key(name)) if name else ""


def salted(hashed: str, salt: str) -> str:
    """Turn an id's hash into the form that one cohort stores, or that form back into the hash.

    It can be undone with the salt, so that two cohorts can be searched for a person in common.
    """
    return hashed and f"{int(hashed, 16) ^ int(_digest(salt), 16):0{HASH_DIGITS}x}"


def _digest(text: str) -> str:
    return hashlib.sha256(f"kinscan {text}".encode(errors="replace")).hexdigest()[:HASH_DIGITS]
