"""Draws a pair's map and histogram, as SVG and HTML with no script."""

import base64
import math
import struct
import zlib

import numpy as np

from opfarm._arrays import Array
from opfarm_kernels import Picture

_ROOM = {False: 200, True: 20}  # For pairs that failed, and that passed. More would make the page slow to open.
_MOST_BARS = 32
_EXACT, _ABSENT = (255, 255, 255), (225, 225, 225)
_MATCHING = np.array([(226, 238, 250), (150, 190, 230)])
_MISMATCHING = np.array([(245, 140, 30), (175, 10, 30)])


class Album:
    """The figures of the first so many pairs."""

    def __init__(self) -> None:
        self._room = dict(_ROOM)

    @property
    def has_room(self) -> bool:
        return any(self._room.values())

    def add(self, picture: Picture, passed: bool) -> str:
        if not self._room[passed]:
            return ""
        self._room[passed] -= 1
        return f'<div class="figures">{_map(picture)}{_histogram(picture.histogram())}</div>'


def _map(picture: Picture) -> str:
    elements, mismatches, largest = picture.cells()
    matching = np.where(mismatches, 0, largest)
    with np.errstate(all="ignore"):
        colours = np.where(
            (mismatches > 0)[..., None],
            _blend(_MISMATCHING, mismatches / elements),
            np.where((largest > 0)[..., None], _blend(_MATCHING, matching / matching.max()), _EXACT),
        )
    colours[elements == 0] = _ABSENT
    rows, columns, height, width = picture.rows, picture.columns, picture.cell_height, picture.cell_width
    layout = f"The elements in order, {columns:,} to a row" if picture.is_wrapped else "Columns are the last axis"
    caption = f"{layout}. A cell is {height:,} &times; {width:,} elements."
    if mismatches.any():
        down, across = np.nonzero(mismatches)
        caption += (
            f" <b>Mismatches lie within rows {down.min() * height:,} to {min((down.max() + 1) * height, rows) - 1:,},"
            f" columns {across.min() * width:,} to {min((across.max() + 1) * width, columns) - 1:,}.</b>"
        )
    keys = (
        ("all mismatch", _MISMATCHING[1]),
        ("a few do", _MISMATCHING[0]),
        ("close", _MATCHING[1]),
        ("equal", _EXACT),
    )
    legend = " ".join(f'<i style="background:rgb({r},{g},{b})"></i>{label}' for label, (r, g, b) in keys)
    image = base64.b64encode(_png(colours.astype(np.uint8))).decode()
    return (
        f'<figure><h3>Where the errors lie</h3><svg viewBox="0 0 660 325" role="img" aria-label="Map of errors">'
        f'<image x="76" y="20" width="576" height="288" preserveAspectRatio="none" '
        f'href="data:image/png;base64,{image}"/>'
        f'<rect x="74.5" y="18.5" width="579" height="291" fill="none" stroke="#999"/>'
        f'<text x="76" y="13">column 0</text><text x="652" y="13" text-anchor="end">{columns - 1:,}</text>'
        f'<text x="70" y="30" text-anchor="end">row 0</text><text x="70" y="308" text-anchor="end">{rows - 1:,}</text>'
        f"</svg><figcaption>{legend}<br>{caption}</figcaption></figure>"
    )


def _blend(ends: Array, shares: Array) -> Array:
    return np.asarray(ends[0] + np.nan_to_num(shares)[..., None] * (ends[1] - ends[0]))


def _png(pixels: Array) -> bytes:
    def chunk(content: bytes) -> bytes:
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + data) + chunk(b"IEND")


def _histogram(bins: Array) -> str:
    bars = [("0", "no error", bins[:, 0])]
    if len(used := np.flatnonzero(bins[:, 1:-1].any(axis=0)) + 1):
        step = -(-(used[-1] - used[0] + 1) // _MOST_BARS)
        for low in range(used[0], used[-1] + 1, step):
            high, edge = min(low + step, bins.shape[1] - 1), math.ldexp(1, low - 1023)
            bars.append((f"{edge:.1e}", f"from {edge:.3g}", bins[:, low:high].sum(axis=1)))
    if bins[:, -1].any():
        bars.append(("NaN, inf", "not finite", bins[:, -1]))
    tallest = max(int(counts.max()) for _, _, counts in bars)
    scale, pitch = 240 / math.log10(10 * tallest), min(580 / len(bars), 60)
    marks = []
    for power in range(0, len(str(tallest)), 1 + len(str(tallest)) // 8):
        y = 262 - scale * (power + 1)
        marks.append(f'<path d="M74 {y:.1f}H654" stroke="#ddd"/>')
        marks.append(
            f'<text x="70" y="{y + 4:.1f}" text-anchor="end">{10**power if power < 4 else f"1e{power}"}</text>'
        )
    for index, (label, meaning, counts) in enumerate(bars):
        x, width = 76 + index * pitch, (pitch - 2) / max(int(np.count_nonzero(counts)), 1)
        marks.append(
            f'<text transform="translate({x + pitch / 2 + 4:.1f} 270) rotate(-60)" text-anchor="end">{label}</text>'
        )
        for count, kind, ends in zip(counts, ("match", "mismatch"), (_MATCHING, _MISMATCHING), strict=True):
            if count:
                height, colour = scale * math.log10(10 * int(count)), ",".join(map(str, ends[1]))
                marks.append(
                    f'<rect x="{x:.1f}" y="{262 - height:.1f}" width="{width:.1f}" height="{height:.1f}" '
                    f'fill="rgb({colour})"><title>{meaning}: {count:,} {kind}</title></rect>'
                )
                x += width
    return (
        '<figure><h3>How large they are</h3><svg viewBox="0 0 660 325" role="img" aria-label="Histogram of errors">'
        f"{''.join(marks)}</svg><figcaption>Elements by absolute error, both on logarithmic scales. "
        "Mismatches are red.</figcaption></figure>"
    )
