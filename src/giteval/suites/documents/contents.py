"""What a PDF or a Word file says, and where its headings and pages begin."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class DocumentContents:
    text: str = ""
    title: str | None = None
    # By the position in the text where each begins.
    headings: list[tuple[int, str]] = field(default_factory=list)
    # Where each begins. It is empty if the file does not say.
    pages: list[int] = field(default_factory=list)
    # A Word file's headers and footers, which lie on no one page.
    margins: str = ""
    # Why all or some of it was not read, and what to do.
    problem: str | None = None
    # Blank lines part the paragraphs of a Word file. A PDF knows only lines.
    has_paragraphs: bool = False
