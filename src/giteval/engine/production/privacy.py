"""Takes secrets and people's details out of what an import writes, and says what it did."""

from dataclasses import dataclass, field

from giteval.records.base import Json
from giteval.records.encoding.attachments import as_written
from giteval.runtime.masking.personal.clues import ClueKind
from giteval.runtime.masking.personal.covering import FindNames
from giteval.runtime.masking.personal.made_up import MadeUpValues
from giteval.runtime.masking.personal.own_text import OwnText
from giteval.runtime.masking.personal.replacing import FoundDetails
from giteval.runtime.masking.secrets import Masker
from giteval.runtime.messages.attached import Attached, without_data

_NOUNS: dict[ClueKind, tuple[str, str]] = {
    "name": ("word of a name", "words of names"),
    "email": ("email address", "email addresses"),
    "phone": ("phone number", "phone numbers"),
    "card": ("card number", "card numbers"),
    "iban": ("IBAN", "IBANs"),
    "id": ("national id", "national ids"),
    "address": ("street", "streets"),
    "postcode": ("postcode", "postcodes"),
    "birth": ("date of birth", "dates of birth"),
}
_BY_RULE = (
    "It could not look for a name or an address that no field, greeting or usual form marks as one; "
    "`--mask-names` does, with a model."
)
_NEVER = "your own ids for customers, a card's expiry or code, or what people say about their health, money or family"


@dataclass
class Privacy:
    masker: Masker
    keeps_personal: bool = False
    find_names: FindNames | None = None
    # The project's documents, whose details are nobody's own.
    own: OwnText | None = None
    values: MadeUpValues = field(default_factory=MadeUpValues)
    _has_secrets: bool = False
    _has_attachments: bool = False

    def details_of(self, written: Json, unwritten: dict[str, Json]) -> FoundDetails:
        """`unwritten` are a trace's other fields, which may tell whom it is about."""
        return FoundDetails(
            None if self.keeps_personal else without_data([written, unwritten]), self.find_names, self.own
        )

    def blanked(self, texts: list[str], found: FoundDetails) -> list[str]:
        return list(found.blanked(self.masker.json(texts)))

    def cleaned(self, value: Json, found: FoundDetails, seed: str) -> Json:
        attached = Attached()
        labelled = attached.labelled(value)
        masked = self.masker.json(labelled)
        self._has_secrets |= masked != labelled
        self._has_attachments |= bool(attached.records)
        return as_written(found.made_up(masked, self.values, seed), attached.spellings, attached.records.__getitem__)

    @property
    def replaced(self) -> dict[ClueKind, int]:
        return {kind: count for kind in _NOUNS if (count := self.values.counts[kind])}

    def notices(self) -> list[str]:
        secrets = ["Secrets were masked."] * self._has_secrets
        if self.keeps_personal:
            return ["People's details are kept as they are, and cases are stored with their details.", *secrets]
        counts = ", ".join(f"{count:,} {_NOUNS[kind][count != 1]}" for kind, count in self.replaced.items())
        did = f"Replaced with made-up values: {counts}." if counts else "No personal detail was found."
        model = "The model misses about one name in ten, and more outside English." if self.find_names else _BY_RULE
        never = f"It never looks for {_NEVER}{', nor inside attachments' * self._has_attachments}."
        return [did, *secrets, f"{model} {never} Read the files before you commit them."]
