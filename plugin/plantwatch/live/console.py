"""The console sink: a live view on a terminal, and plain log lines anywhere else."""

import sys
import time
from collections import deque
from typing import Any

import click
import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from plantwatch.config import Config
from plantwatch.durations import rough_duration
from plantwatch.errors import counted
from plantwatch.live.alarm_log import AlarmLog
from plantwatch.live.printable import printable
from plantwatch.live.sink import Health, Layout
from plantwatch.results import Results

_STATUS_EVERY = 600.0  # seconds between log lines while nothing changes
_SETTLING = 5.0  # seconds at the start in which being blind is no news
_REDRAW_EVERY = 0.25
_BARS = "▁▂▃▄▅▆▇█"
_LOOKS = {
    "normal": ("NORMAL", "none"),
    "alarm": ("ALARM", "red"),
    "blind": ("NOT WATCHING", "yellow"),
}


class ConsoleSink(AlarmLog):
    name = "console"

    def __init__(self, settings: Any, config: Config) -> None:
        super().__init__(settings, config)
        self._plant = printable(config.plant.name)
        self._live: Live | None = None
        self._health = Health(0, "blind")
        self._scores: deque[float] = deque(maxlen=200)
        self._latest: Results | None = None
        self._said = ("blind", time.monotonic() + _SETTLING)
        self._drawn = 0.0

    def start(self, layout: Layout) -> None:
        super().start(layout)
        self._latest = None
        if self._live is None and sys.stdout.isatty():
            # Notices are printed above the view, unless standard error leads elsewhere.
            self._live = Live(
                console=Console(),
                auto_refresh=False,
                transient=True,
                redirect_stderr=sys.stderr.isatty(),
            )
            self._live.start()

    def write(self, results: Results) -> None:
        super().write(results)
        if len(results.times):
            self._scores.extend(results.score[-200:].tolist())
            self._latest = results
        self._draw()

    def health(self, health: Health) -> None:
        self._health, (state, due) = health, self._said
        if health.stopped:
            return
        if self._live is None and (health.state != state or time.monotonic() >= due):
            self._said = (health.state, time.monotonic() + _STATUS_EVERY)
            word = "in alarm" if health.state == "alarm" else _LOOKS[health.state][0].lower()
            self._say(health.time, f"status: {word}; {self._figures()}")
        self._draw()

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def _print(self, line: str, style: str) -> None:
        if self._live:
            self._live.console.print(Text(line, style))
        else:
            click.echo(line)

    def _figures(self) -> str:
        health = self._health
        rejected = sum(health.rejected.values())
        counts = [
            (health.blind_steps, counted(health.blind_steps, "blind step")),
            (len(health.stale), counted(len(health.stale), "stale tag")),
            (health.backlog, f"{counted(health.backlog, 'point')} waiting"),
            (rejected, f"{rejected:,} rejected"),
            (health.lost, f"{health.lost:,} lost"),
        ]
        parts = [text for count, text in counts if count]
        if health.state == "blind":
            parts.append(f"nothing scored for {rough_duration(round(health.silence))}")
        return ", ".join([counted(health.steps, "step"), *parts])

    def _draw(self) -> None:
        if self._live and time.monotonic() - self._drawn > _REDRAW_EVERY:
            self._drawn = time.monotonic()
            self._live.update(self._view(self._live.console.width - 15), refresh=True)

    def _view(self, width: int) -> Panel:
        health, latest = self._health, self._latest
        seeing = "alarm" if self._open else "normal"
        word, colour = _LOOKS["blind" if health.state == "blind" else seeing]
        rows: list[tuple[str, str | Text, str]] = []
        if latest:
            score = "none" if np.isnan(latest.score[-1]) else f"{latest.score[-1]:.2f}"
            rows.append(("Step", self._clock(int(latest.times[-1])), ""))
            rows.append(("Score", f"{score} (alarm at 1)", ""))
            rows.append(("", self._trend(width - 1), ""))
            rows += [("" if n else "Highest", text, "") for n, text in enumerate(self._top(latest))]
        for alarm in self._open.values():
            text = f"since {self._clock(alarm.start)}; check {', '.join(alarm.suspects)}"
            rows.append(("Alarm", text, "red"))
        for name, up in health.sources.items():
            rows.append(("Source", name if up else f"{name} (down)", "" if up else "yellow"))
        if health.stale:
            rows.append(("Stale", ", ".join(health.stale[:50]), "yellow"))
        rows += [("Problem", text, "yellow") for text in health.problems[:4]]
        rows += [("Shelved", text, "") for text in health.shelved[:4]]
        rows.append(("So far", self._figures(), ""))
        table = Table.grid(padding=(0, 2), expand=True)
        table.add_column(style="dim", width=7)
        table.add_column(no_wrap=True, ratio=1)
        for label, cell, style in rows:
            table.add_row(label, Text(printable(cell), style) if isinstance(cell, str) else cell)
        mode = ", shadow mode" if self._layout.shadow else ""
        return Panel(
            Group(Text(f" {word} ", f"bold reverse {colour}".removesuffix(" none")), table),
            title=Text(f"{self._plant}, model {self._layout.model}{mode}"),
            title_align="left",
            border_style=colour,
            width=width + 12,  # room for an echoed ^C, which would wrap and leave a line behind
        )

    def _trend(self, width: int) -> Text:
        """The latest scores as bars, which are full at the alarm level."""
        trend = Text()
        for score in list(self._scores)[-max(1, width) :]:
            bar = "·" if np.isnan(score) else _BARS[int(min(score, 1) * (len(_BARS) - 1))]
            trend.append(bar, "red" if score >= 1 else "dim")
        return trend

    def _top(self, results: Results) -> list[str]:
        """The checks that are nearest to raising the alarm."""
        found = []
        for name, scores in results.detectors.items():
            levels = self._layout.levels[name]
            ratios = np.nan_to_num(scores.score[-1] / np.where(np.isinf(levels), np.nan, levels))
            checks = self._layout.checks[name]
            found += [(ratios[n], f"{name}/{checks[n].name}") for n in np.argsort(-ratios)[:3]]
        return [f"{ratio:.2f}  {name}" for ratio, name in sorted(found, reverse=True)[:3] if ratio]
