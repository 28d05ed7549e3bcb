"""Prints what an import did, or what a dry run would do."""

from collections import defaultdict
from typing import TYPE_CHECKING

from memory_service.cli.terminal import counted, show, show_json

if TYPE_CHECKING:
    from memory_service.importers.sending import ImportReport

_MOST_NAMED = 5


def show_report(report: "ImportReport", *, dry_run: bool, replace: bool, as_json: bool) -> None:
    files: dict[str, list[str]] = defaultdict(list)
    for found in report.formats:
        files[found.format].append(found.where)
    if as_json:
        counts = {name: getattr(report, name) for name in ("imported", "present", "redacted")}
        counts |= {"skipped": report.skipped.total(), "reasons": report.skipped}
        counts |= {"erased" if replace else "outdated": report.outdated.total()}
        show_json(counts | {"dry_run": dry_run, "formats": files, "found": report.found})
        return
    if dry_run:
        _show_what_was_read(files, report)
    show(
        f"{'Would import' if dry_run else 'Imported'} {report.imported:,}, "
        f"already there {report.present:,}, skipped {report.skipped.total():,}."
    )
    for reason, times in report.skipped.most_common():
        show(f"  {times:,} skipped: {reason}")
    if report.redacted:
        verb = "Would redact" if dry_run else "Redacted"
        show(f"{verb} {counted(report.redacted, 'value')} before storing.")
    for path, number in report.outdated.items():
        paragraphs = f"{counted(number, 'paragraph')} that {path} no longer has"
        if replace:
            show(f"{'Would erase' if dry_run else 'Erased'} {paragraphs}.")
        else:
            show(f"The space still holds {paragraphs}. To erase those, add --replace.")


def _show_what_was_read(files: dict[str, list[str]], report: "ImportReport") -> None:
    for name, paths in files.items():
        more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
        show(f"Recognised {name} in {', '.join(paths[:_MOST_NAMED])}{more}.")
    found = (counted(number, noun.removesuffix("s")) for noun, number in report.found.items())
    show(f"Found {', '.join(found) or 'nothing'}. This is a dry run, so nothing is stored.")
