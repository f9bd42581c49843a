"""Draws the EGP paper's figures as SVG, from recorded runs."""

from collections.abc import Mapping, Sequence
from html import escape

Curve = Sequence[float | None]
COLOURS = ["#666666", "#0072b2", "#e69f00", "#009e73"]
WIDTH, HEIGHT, MARGIN = 230, 170, 48


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "black") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def picture(width: int, height: int, shapes: list[str]) -> str:
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            'font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def panel(left: int, title: str, methods: Mapping[str, Sequence[Curve]]) -> list[str]:
    """A colour for each method, and a line for each of its runs."""
    curves = [(COLOURS[at], curve) for at, runs in enumerate(methods.values()) for curve in runs]
    values = [value for _, curve in curves for value in curve if value is not None]
    low, high, epochs = min(values), max(values), max(len(curve) for _, curve in curves)
    top, bottom = 28, 28 + HEIGHT
    shapes = [
        f'<rect x="{left}" y="{top}" width="{WIDTH}" height="{HEIGHT}" fill="none" stroke="#bbb"/>',
        text(left + WIDTH / 2, top - 10, title),
        text(left - 4, top + 8, f"{high:.2f}", "end"),
        text(left - 4, bottom, f"{low:.2f}", "end"),
        text(left + WIDTH / 2, bottom + 15, f"epochs 1 to {epochs}"),
    ]
    for colour, curve in curves:
        points = " ".join(
            f"{left + WIDTH * at / max(epochs - 1, 1):.0f},"
            f"{bottom - HEIGHT * (value - low) / (high - low or 1):.0f}"
            for at, value in enumerate(curve)
            if value is not None
        )
        shapes.append(f'<polyline points="{points}" fill="none" stroke="{colour}" opacity="0.8"/>')
    return shapes


def panels(plots: Mapping[str, Mapping[str, Sequence[Curve]]]) -> str:
    """Side by side. All have the same methods."""
    shapes = []
    for at, (title, methods) in enumerate(plots.items()):
        shapes += panel(MARGIN + at * (WIDTH + MARGIN), title, methods)
    for at, name in enumerate(next(iter(plots.values()))):
        shapes.append(text(MARGIN + 200 * at, HEIGHT + 66, f"— {name}", "start", COLOURS[at]))
    return picture(len(plots) * (WIDTH + MARGIN) + 12, HEIGHT + 78, shapes)


def confusion(counts: Sequence[Sequence[int]]) -> str:
    side, size = 32, len(counts)
    shapes = [
        text(side * (1 + size / 2), 14, "% of each true digit (down), by prediction (across)")
    ]
    for truth, row in enumerate(counts):
        y = side * (truth + 1.5)
        shapes += [text(side / 2, y + 20, str(truth)), text(side * (truth + 1.5), 40, str(truth))]
        for predicted, count in enumerate(row):
            x, share = side * (predicted + 1), count / max(sum(row), 1)
            if share >= 0.005:
                shapes += [
                    f'<rect x="{x}" y="{y:.0f}" width="{side}" height="{side}" fill="{COLOURS[1]}" '
                    f'opacity="{share:.2f}"/>',
                    text(
                        x + side / 2,
                        y + 20,
                        f"{100 * share:.0f}",
                        colour="white" if share > 0.6 else "black",
                    ),
                ]
    return picture(side * (size + 2), side * (size + 2), shapes)
