"""Telling the table columns that say who a patient is, by their heading or by what they hold."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from engine.cohort.cells import is_missing

NAME = re.compile(
    r"\b(pat|pt|patient|patienten|subject|participant|first|last|full|given|family|middle|maiden"
    r"|sur|fore|nick|vor|nach|familien|voor|achter|for|efter|etter|f|l)? ?"
    r"(names?|navn|namn|naam)\b"
    r"|\b(initials|(pre)?nom|nombres?|apellidos?|(cog|sobre)?nome|imie|nazwisko|(etu|suku)?nimi)\b"
    r"|姓名|氏名|фамилия|имя|фио"
)
# A heading with one of these is about a thing: "site name", "Dateiname", "scan date".
THING = re.compile(
    r"\b(file|folder|scan|scanner|image|series|study|site|cent(er|re)|hospital|group|class|label"
    r"|cohort|data ?set|protocol|sequence|kernel|model|drug|disease|diagnosis|dx|visit|exam|ct|mri?"
    r"|acq|acquisition|arm|treatment|vendor|manufacturer|project|region|type|subtype|pattern|status"
    r"|stage|grade|severity|findings?|city|country|institution|condition|category|phenotype"
    r"|target|outcome)\b"
)
BIRTH = re.compile(
    r"\b(d ?o ?b|yob|ddn|born|bday|geb|b ?date)\b|birth|geburt|gebor|geboorte|naissance|nacimiento"
    r"|nascita|nascimento|f[oø]dsel|fodelse|urodzenia|syntyma|出生|生年月日|рожден"
)
AT_BIRTH = re.compile(r"weight|gewicht|poids|sex|gender|order|country|place|term|length|\bage\b")
CONTACT = re.compile(r"\b(e ?mail|(tele)?phone|address|mrn|ssn|cpr|nhs (no|number))\b")
DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}"
    r"|(19|20)\d\d(0\d|1[012])[0-3]\d"
    r"|\d\d?\.?[- /]?[^\W\d]{3,9}\.?[- /]?(\d\d){1,2}|[^\W\d]{3,9}\.? \d\d?,? \d{4})([ T]\d.*)?"
)
NAME_WORD = r"[^\W\d_]+(?:[-'’][^\W\d_]+)*\.?"
FULL_NAME = re.compile(rf"{NAME_WORD}(?:(?:, ?|\^+| +){NAME_WORD}){{1,4}}\^*")
PERSON = re.compile(r"\b(pat|pt|patiente?|paciente|paziente|person|who|first|last|given|family)\b")


def words_of(heading: str) -> str:
    """ "PatientName" and "patient_name" both give "patient name"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(c)
    )
    return " ".join(re.findall(r"[^\W_]+", plain.casefold()))


def is_personal(heading: str, cells: Sequence[str]) -> bool:
    words, values = words_of(heading), [cell for cell in cells if not is_missing(cell)]

    def mostly(test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(value)) for value in values) > len(values)

    if CONTACT.search(words) or (BIRTH.search(words) and not AT_BIRTH.search(words)):
        return True
    if any("^" in value and _is_full_name(value) for value in values):
        return True
    is_owned = re.search(r"\b(patient|subject|participant) ?name", words)
    if THING.search(words) and not is_owned:
        return False
    has_words = mostly(lambda value: not re.search(r"\d", value))
    if NAME.search(words):
        # A column that is just called "name" often holds the scans' names, which have numbers.
        return words != "name" or has_words or any(map(_is_full_name, values))
    if mostly(DATE.fullmatch) and not re.search(r"\b(id|subject)\b", words):
        return True
    # Classes repeat from row to row, and names hardly do.
    varies = 2 * len(set(values)) > len(values) + 1
    if PERSON.search(words) or words in ("subject", "participant"):
        return mostly(_is_full_name) or (words != "subject" and has_words and varies)
    return varies and mostly(_is_full_name)


def _is_full_name(value: str) -> bool:
    if not FULL_NAME.fullmatch(value):
        return False
    words = re.findall(NAME_WORD, value)
    return "^" in value or (words[0][0].isupper() and words[-1][0].isupper())
