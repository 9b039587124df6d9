"""Puts masks over the details in a text. A mask keeps the length and the kinds of character, as a secret's does."""

from collections.abc import Callable

from giteval.runtime.masking.personal.detail import Detail
from giteval.runtime.masking.personal.finding import details_in
from giteval.runtime.masking.personal.own_text import OwnText, ReadOwn
from giteval.runtime.masking.personal.plain_text import ESCAPE, plain
from giteval.runtime.masking.secret_shapes import disguise

FindNames = Callable[[str], list[Detail]]
# A mask changes what stands beside it, which may bring more to light.
_MOST_ROUNDS = 4


class Cover:
    def __init__(self, read_own: ReadOwn | None) -> None:
        self._own = OwnText(read_own) if read_own else None

    def mask(self, text: str, label: str, find_names: FindNames | None) -> str:
        for _ in range(_MOST_ROUNDS):
            before, text = text, self._mask_once(text, label, find_names)
            if text == before:
                break
        return text

    def _mask_once(self, text: str, label: str, find_names: FindNames | None) -> str:
        searched = plain(text)
        found = details_in(searched, label) + (find_names(searched) if find_names else [])
        masked: list[str] = []
        kept_to = 0
        # The longest first, since the digits inside an IBAN that is the project's own are so too.
        for kind, start, end in sorted(found, key=lambda detail: (detail[1], -detail[2])):
            if end <= kept_to or (mask := disguise(text[start:end], keep_prefix=False)) == text[start:end]:
                continue
            if self._own and self._own.holds(kind, searched[start:end]):
                kept_to = end
                continue
            masked = masked or list(text)
            masked[start:end] = mask
        for escape in ESCAPE.finditer(text) if masked else ():
            # The text may be JSON, which must stay readable.
            if "".join(masked[escape.start() : escape.end()]) != escape[0]:
                masked[escape.start() : escape.end()] = escape[0] if len(escape[0]) == 2 else "xxxxxx"
        return "".join(masked) or text
