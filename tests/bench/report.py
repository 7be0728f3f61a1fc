"""The results as Markdown tables and a chart."""

import math
from collections.abc import Callable
from html import escape
from statistics import median
from typing import NamedTuple

from bench.rows import ROWS


class Figure(NamedTuple):
    title: str
    row: str
    name: str
    unit: str
    goal: str = ""
    is_met: Callable = None  # Of Aftercommit's median, and how many times better than the peer's it is.

    @property
    def more_is_better(self):
        return self.unit.endswith("/s")


def times(factor):
    return f"{factor}x", lambda _, ratio: ratio >= factor


def at_most(limit, unit, factor=0):
    goal = f"{limit} {unit}" + (f" and {factor}x" if factor else "")
    return goal, lambda ours, ratio: ours <= limit and (not factor or ratio >= factor)


FIGURES = [
    Figure("Drain, one 256 B event per transaction", "drain", "rate", "events/s", *times(4)),
    Figure("Drain, 1,000 events per transaction", "drain-batched", "rate", "events/s", *times(2)),
    Figure("Drain, 16 KB events", "drain-large", "rate", "events/s", *times(2)),
    Figure("Business transactions, lag under 1 s", "transactions", "rate", "txn/s", *times(1.3)),
    Figure("Database CPU per transaction", "transactions", "database_cpu_us", "µs", *times(1)),
    Figure("p99 latency at 1,000/s, at-least-once", "latency", "p99_ms", "ms", *times(2)),
    Figure("p99 latency at 1,000/s, exactly-once", "latency-exactly-once", "p99_ms", "ms", *times(2)),
    Figure("p99 latency during a bulk update", "latency-bulk", "p99_ms", "ms", *times(10)),
    Figure("Peak memory, 256 B backlog", "drain", "memory_mb", "MB", *at_most(64, "MB", 10)),
    Figure("Peak memory, 16 KB backlog", "drain-large", "memory_mb", "MB", *at_most(64, "MB", 10)),
    Figure("Start to ready", "start", "start_ms", "ms", *at_most(300, "ms")),
    Figure("Idle CPU of relay and database", "idle", "cpu_percent", "%", *at_most(2, "%")),
    Figure("Commit, a row and an event", "commit", "rate", "txn/s", *times(1)),
    Figure("Commit, a row and an event, publishing paused", "commit", "paused_rate", "txn/s"),
    Figure("Commit, events only", "commit-events", "rate", "txn/s", *times(2)),
    Figure("Commit, events only, publishing paused", "commit-events", "paused_rate", "txn/s"),
    Figure("Consumer with inbox, by record", "consumer", "rate", "events/s", *times(2)),
    Figure("Consumer with inbox, by batch", "consumer-batch", "rate", "events/s", *times(2)),
]


def number(value):
    return (
        f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2f}"
    )


def values(run, name):
    return [sample[name] for sample in (run or {}).get("samples", ()) if name in sample]


def middle(run, name):
    return number(median(found)) if (found := values(run, name)) else ""


def spread(found, unit):
    if not found:
        return ""
    return f"{number(median(found))} {unit}" + (
        f" ({number(min(found))}–{number(max(found))})" if found[1:] else ""
    )


def table(headings, rows):
    return (
        "".join(f"| {' | '.join(row)} |\n" for row in [headings, ["---"] * len(headings), *rows])
        if rows
        else ""
    )


def comparisons(data):
    """Yields each measured figure, both sides' values, and how many times better Aftercommit's median is."""
    for figure in FIGURES:
        ours, theirs = (
            values(data["rows"].get(figure.row, {}).get(side), figure.name)
            for side in ("aftercommit", "peer")
        )
        ratio = (
            (median(ours) / median(theirs)) ** (1 if figure.more_is_better else -1)
            if ours and theirs
            else None
        )
        if ours or theirs:
            yield figure, ours, theirs, ratio


def _main_table(data):
    rows = []
    for figure, ours, theirs, ratio in comparisons(data):
        verdict = (
            f": {'met' if figure.is_met(median(ours), ratio) else '**missed**'}"
            if ratio and figure.goal
            else ""
        )
        peer = f"{ROWS[figure.row].peer}: {spread(theirs, figure.unit)}" if theirs else ""
        rows.append(
            [
                figure.title,
                spread(ours, figure.unit),
                peer,
                f"{number(ratio)}x" if ratio else "",
                figure.goal + verdict,
            ]
        )
    return table(["Work", "Aftercommit", "Peer", "Times better", "Goal"], rows)


def _cpu_table(data):
    rows = [
        [
            f"`{row}`",
            *(
                middle(sides.get(side), f"{part}_cpu_us")
                for side in ("aftercommit", "peer")
                for part in ("relay", "database")
            ),
        ]
        for row, sides in data["rows"].items()
        if any(values(run, "database_cpu_us") for run in sides.values())
    ]
    return table(["CPU per event, µs", "Aftercommit", "Its database", "Peer", "Its database"], rows)


def _tuning_table(data):
    tunings = {
        row: sides["peer"]["tuning"]
        for row, sides in data["rows"].items()
        if "tuning" in sides.get("peer", {})
    }
    names = list(next(iter(tunings.values()), ()))
    rows = [
        [f"`{row}`", str(len(data["tunings"].get(row, ())) or 1), *(str(tuning[name]) for name in names)]
        for row, tuning in tunings.items()
    ]
    return table(
        ["Debezium", "Tunings tried", *(f"`{name.removeprefix('producer.override.')}`" for name in names)],
        rows,
    )


def markdown(data):
    """Medians, with the lowest and highest of the repeats in brackets."""
    machine = (
        "{cores} cores of {processor}, {memory_gib} GiB; PostgreSQL {postgresql}, librdkafka {librdkafka}.\n"
    )
    parts = [_main_table(data), _cpu_table(data), _tuning_table(data), machine.format(**data["machine"])]
    return "\n".join(filter(None, parts))


def chart(data):
    """A bar for each ratio on a logarithmic axis: to the right of 1x Aftercommit is better."""
    bars = [(figure, ratio) for figure, _, _, ratio in comparisons(data) if ratio]
    powers = [math.log2(ratio) for _, ratio in bars]
    low, high = math.floor(min([-1, *powers])), math.ceil(max([2, *powers]))
    bottom = 52 + 26 * len(bars)

    def x(power):
        return round(470 + (power - low) * 370 / (high - low), 1)

    def text(left, top, words, anchor="start", fill="#1f2328"):
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{fill}">{escape(words)}</text>'

    parts = [text(16, 28, "How many times better Aftercommit's median is than the peer's")]
    for power in range(low, high + 1):
        parts.append(f'<path d="M{x(power)} 44V{bottom}" stroke="{"#e3e6ea" if power else "#57606a"}"/>')
        parts.append(text(x(power), bottom + 18, f"{2**power:g}x", "middle", "#57606a"))
    for i, ((figure, ratio), power) in enumerate(zip(bars, powers, strict=True)):
        top, left, right = 52 + 26 * i, x(min(power, 0)), x(max(power, 0))
        colour = "#1a7f64" if ratio >= 1 else "#c4432b"
        parts.append(text(458, top + 13, f"{figure.title} ({ROWS[figure.row].peer})", "end"))
        parts.append(f'<rect x="{left}" y="{top}" width="{right - left:.1f}" height="17" fill="{colour}"/>')
        parts.append(text(right + 6, top + 13, f"{number(ratio)}x"))
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 {bottom + 32}" font-family="sans-serif" font-size="13">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])
