"""Says what a file that cannot be imported seems to be, and what to do with it."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

_SAVE_AS_TEXT = (
    "Save it as plain text in UTF-8, or convert it with `pandoc FILE -t gfm --wrap=none -o "
    "notes.md`, and import that."
)
_PDF = "a PDF. Extract its text, as with `pdftotext FILE notes.txt`, and import that."
_WORD = f"a Word document. {_SAVE_AS_TEXT}"
_OLD_OFFICE = "an Office file. Open it, save it as plain text in UTF-8, and import that."
_SHEET = "a spreadsheet. Save it as CSV, give that the extension .txt, and import it."
_SLIDES = "a presentation. Save its outline as plain text in UTF-8, and import that."
_ARCHIVE = "an archive other than a zip. Unpack it, and import the folder or file that it holds."
_DATABASE = "a database. Export the chats as JSON from the program that keeps it, and import that."
_WEB_ARCHIVE = 'a web archive. Save the page from a browser as "HTML only", and import that.'
MEDIA = "an image, a sound or a video, and only text can be imported."

_BY_START = {
    rb"%PDF-\d": _PDF,
    rb"\{\\rtf": f"an RTF document. {_SAVE_AS_TEXT}",
    rb"\xd0\xcf\x11\xe0": _OLD_OFFICE,
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]": _ARCHIVE,
    rb"SQLite format 3\0": _DATABASE,
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....(?:WAVE|WEBP|AVI )|\0...ftyp|ID3[\2-\4]": MEDIA,
}
_BY_MEMBER = {
    "word/document.xml": _WORD,
    "xl/workbook.xml": _SHEET,
    "ppt/presentation.xml": _SLIDES,
    "META-INF/manifest.xml": f"an OpenDocument file. {_SAVE_AS_TEXT}",
}
_BY_SUFFIX = {
    suffix: advice
    for suffixes, advice in {
        ".pdf": _PDF,
        ".docx": _WORD,
        ".odt .rtf": f"a word processor's document. {_SAVE_AS_TEXT}",
        ".doc .pages": _OLD_OFFICE,
        ".xlsx .xls .ods": _SHEET,
        ".pptx .ppt .odp": _SLIDES,
        ".gz .tgz .tar .bz2 .xz .7z .rar .zst": _ARCHIVE,
        ".db .sqlite .sqlite3": _DATABASE,
        ".mht .mhtml .webarchive": _WEB_ARCHIVE,
        ".png .jpg .jpeg .gif .webp .heic .svg .ico .wav .mp3 .m4a .ogg .mp4 .mov .webm": MEDIA,
    }.items()
    for suffix in suffixes.split()
}


def by_start(start: bytes) -> str | None:
    """Describe a file by its first bytes, whatever it is called."""
    found = (advice for mark, advice in _BY_START.items() if re.match(mark, start, re.DOTALL))
    return next(found, None)


def by_members(names: Collection[str]) -> str | None:
    """Describe a document that is a zip inside."""
    return next((advice for member, advice in _BY_MEMBER.items() if member in names), None)


def by_name(name: str) -> str | None:
    return _BY_SUFFIX.get(PurePosixPath(name).suffix.lower())


def explain(name: str, description: str | None) -> str:
    """Write the message for a file, which has no description if nothing is known of it."""
    if description:
        return f"{name} seems to be {description}"
    return (
        f"{name} is not JSON, text, Markdown, HTML or a zip. "
        "If it is plain text, give it the extension .txt to import it as notes."
    )
