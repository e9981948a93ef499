"""The results as a table for the terminal, as Markdown, and as JSON."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from machine import output_of
from rounds import Figure

UNITS = {"x": "×", "us": "µs"}


@dataclass
class Result:
    name: str
    title: str
    seconds: float
    figures: list[Figure]


def describe_machine(scratch: Path) -> dict[str, str]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": str(len(os.sched_getaffinity(0))),
        "kernel": platform.release(),
        "libc": " ".join(platform.libc_ver()),
        "file_system": output_of(["df", "--output=fstype", scratch]).split()[-1],
        "load": f"{os.getloadavg()[0]:.1f}",
    }


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cells(figure: Figure) -> list[str]:
    """Name, value, interval, target and verdict."""
    unit = UNITS.get(figure.unit, figure.unit)
    value = "" if figure.value is None else f"{number(figure.value)} {unit}".strip()
    interval = " to ".join(map(number, figure.interval or ()))
    target = ""
    if figure.at_most is not None:
        target = f"≤ {number(figure.at_most)}"
    if figure.at_least is not None:
        target = f"≥ {number(figure.at_least)}"
    verdict = "" if figure.verdict == "measured" else figure.verdict
    return [figure.name, value, interval, target, verdict]


def row_text(figure: Figure) -> str:
    name, value, interval, target, verdict = cells(figure)
    note = f": {figure.note}" if figure.note else ""
    return f"  {name:<44} {value:>12}  {interval:<20} {target:<7} {verdict}{note}".rstrip()


def machine_text(machine: dict[str, str]) -> str:
    template = "{cores} cores of {processor}; Linux {kernel}, {libc}, {file_system}; load {load}."
    return template.format_map(machine)


def markdown(machine: dict[str, str], results: list[Result], as_one_table: bool) -> str:
    def table(figures: list[Figure]) -> list[str]:
        head = ["", "| Figure | Median | 95% interval | Target | |", "|---|--:|---|---|---|"]
        return head + ["| " + " | ".join(cells(figure)) + " |" for figure in figures]

    lines = [machine_text(machine)]
    if as_one_table:
        lines += table([figure for result in results for figure in result.figures])
    else:
        for result in results:
            lines += ["", f"### `{result.name}`: {result.title}", *table(result.figures)]
    return "\n".join(lines) + "\n"


def json_text(machine: dict[str, str], results: list[Result]) -> str:
    document = {"machine": machine, "sections": [asdict(result) for result in results]}
    return json.dumps(document, indent=1) + "\n"
