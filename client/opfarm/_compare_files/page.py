"""The HTML report: one file, with no script and nothing to fetch."""

from collections.abc import Sequence
from html import escape

from opfarm._compare_files import table
from opfarm._compare_files.outcomes import Outcome, summary, worst_first
from opfarm._text import plain

_HEAD = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>opfarm compare</title><style>
body { font: 15px/1.4 system-ui, sans-serif; color: #222; background: #fff; max-width: 1360px; margin: 2em auto;
  padding: 0 1em; overflow-wrap: anywhere }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: 2px 18px 2px 0 }
th, td:first-child { white-space: nowrap }
.pairs tr { border-bottom: 1px solid #ddd }
.pairs :is(th, td):nth-child(n+3) { text-align: right; white-space: nowrap }
.passed { color: #17702e } .failed { color: #af0a1e } .error { color: #9a5800 } .empty { color: #666 }
section { border-top: 2px solid #ccc; margin-top: 2em } h2 { font-size: 1.15em } h3 { font-size: 1em; margin: .4em 0 }
.figures { display: flex; flex-wrap: wrap; gap: 1em } figure { flex: 1 1 420px; max-width: 660px; margin: 0 0 1em }
svg { font-size: 12px; fill: #444 } image { image-rendering: pixelated } figcaption { font-size: 13px }
i { display: inline-block; width: .9em; height: .9em; border: 1px solid #999; margin-right: .3em }
i + i { margin-left: 1em }
</style></head><body>
"""


def as_html(outcomes: Sequence[Outcome]) -> str:
    ordered, rows, sections = worst_first(outcomes), [], []
    for number, outcome in enumerate(ordered):
        status, name, *figures = map(escape, table.row(outcome))
        if outcome.code or outcome.figures:
            sections.append(f'<section id="pair-{number}">{_section(outcome)}</section>\n')
            name = f'<a href="#pair-{number}">{name}</a>'
        rows.append(f'<tr><td class="{status}">{status}<td>{"<td>".join((name, *figures))}\n')
    title = f'<h1 class="{ordered[0].status if ordered[0].code else "passed"}">{summary(outcomes)}</h1>\n'
    overview = f'<table class="pairs"><tr><th>{"<th>".join(table.HEADINGS)}\n{"".join(rows)}</table>\n'
    return f"{_HEAD}{title}{overview}{''.join(sections)}</body></html>\n"


def _section(outcome: Outcome) -> str:
    report = outcome.report
    title = " against ".join(_text(side) for side in (outcome.actual, outcome.golden) if side)
    headline = _text(outcome.reason if report is None else report.headline)
    lines = "".join(f"<tr><th>{label}<td>{_text(text)}" for label, text in (() if report is None else report.details()))
    return f'<h2>{title}</h2><p class="{outcome.status}">{headline}</p>{outcome.figures}<table>{lines}</table>'


def _text(text: str) -> str:
    return escape(plain(text))
