"""Draws what bench/roll.py has measured, as SVG."""


def plot(arms):
    """A row for each node, from the command to the end of its roll."""
    colours = {"job": "#9db8d2", "job started while waiting": "#2a6f4e", "idle": "#e4572e"}
    colours["reboot"] = "#222222"
    span = max(node["back"] for arm in arms.values() for node in arm["nodes"].values())
    left, width, row = 50, 720, 11
    parts = []

    def text(x, y, words, extra=""):
        parts.append(f'<text x="{x:.0f}" y="{y}"{extra}>{words}</text>')

    def box(x, y, length, kind):
        size = f'width="{length:.1f}" height="{row - 2}"'
        parts.append(f'<rect x="{x:.1f}" y="{y}" {size} fill="{colours[kind]}"/>')

    def bar(y, start, end, kind):
        start = max(start, 0)
        if end > start:
            box(left + width * start / span, y, width * (end - start) / span, kind)

    y = 10
    for title, arm in arms.items():
        text(left, y + 12, title, ' font-size="13"')
        y += 20
        over = max(node["back"] for node in arm["nodes"].values())
        for i, (name, node) in enumerate(arm["nodes"].items()):
            text(15, y + 8, name)
            bar(y, 0, node["reset"], "idle")
            for start, end in node["jobs"]:
                filler = 0 < start < node["reset"]
                bar(y, start, min(end, over), "job started while waiting" if filler else "job")
            bar(y, node["reset"], node["back"], "reboot")
            y += row + 3 * (i % 2)
        for minute in range(0, int(span / 60) + 1, 2):
            text(
                left + width * 60 * minute / span, y + 10, f"{minute} min", ' text-anchor="middle"'
            )
        y += 25
    for i, kind in enumerate(colours):
        box(left + 180 * i, y, 20, kind)
        text(left + 180 * i + 25, y + 8, kind)
    size = f'width="{left + width + 30}" height="{y + 20}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="10">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
