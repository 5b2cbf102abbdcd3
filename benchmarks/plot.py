"""A line chart of shares, as SVG."""

import math
from html import escape

_COLOURS = "#0b6bcb", "#c2570c", "#15803d"
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 616, 36, 296


def line_chart(lines, x_title, title):
    """`lines` has (count, share) points, by name."""
    counts, shares = zip(*(point for points in lines.values() for point in points), strict=True)
    low, high = math.floor(min(shares) * 20), math.floor(max(shares) * 20) + 1  # in steps of 5%

    def x(count):
        return round(_LEFT + (_RIGHT - _LEFT) * count / max(counts))

    def y(share):
        return round(_BOTTOM - (_BOTTOM - _TOP) * (20 * share - low) / (high - low))

    def text(across, down, words, anchor="middle", colour="#333"):
        place = f'x="{across}" y="{down}" text-anchor="{anchor}"'
        return f'<text {place} fill="{colour}">{escape(words)}</text>'

    parts = ['<rect width="640" height="340" fill="white"/>', text(_LEFT, 20, title, "start")]
    for share in (step / 20 for step in range(low, high + 1)):
        parts.append(f'<path d="M{_LEFT} {y(share)}H{_RIGHT}" stroke="#ddd"/>')
        parts.append(text(_LEFT - 8, y(share) + 4, f"{share:.0%}", "end"))
    for count in (max(counts) * quarter // 4 for quarter in range(5)):
        parts.append(text(x(count), _BOTTOM + 18, f"{count:,}"))
    parts.append(text((_LEFT + _RIGHT) // 2, _BOTTOM + 36, x_title))
    for number, (name, points) in enumerate(lines.items()):
        path, colour = " ".join(f"{x(n)},{y(share)}" for n, share in points), _COLOURS[number]
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(text(_RIGHT, _BOTTOM - 18 * (len(lines) - number), name, "end", colour))
    frame = 'viewBox="0 0 640 340" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])
