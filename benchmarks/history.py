"""A person's history and the store's other jobs, after a year of daily use and after ten."""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from baseline_rt.engine.baseline.model import Baseline
from baseline_rt.store.store import Store
from baseline_rt.store.writes import SaveBaseline, SaveScreening, SaveSummary
from baseline_rt.studies.report import Report, Table
from tests.servers import Server
from tests.store.samples import learned, numbered, screening, summary

_N_SCREENED = 20
_BATCH = 1000


def main() -> None:
    year, decade = _measure(365), _measure(3650)
    rows = [
        [job, f"{year[job]:,.1f}", f"{decade[job]:,.1f}", f"{decade[job] / year[job]:.1f}"]
        for job in year
    ]
    table = Table(
        "Wall time, through HTTP where it can be", ["", "1 year", "10 years", "Ratio"], rows
    )
    days = (
        "Each day adds a stream, an explicit and a passive baseline of 60 s at 4 channels, and a "
        f"screening against {_N_SCREENED} earlier ones."
    )
    Report("History", days, [table], {}).print()


def _measure(n_days: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Store(folder) as store:
            for day in range(n_days):
                _live_a_day(store, day)
            figures = {"store, MB": store.folder.store_file.stat().st_size / 1e6}
            batch = [
                SaveBaseline(store.person(f"person {number}"), "push", _minute(number))
                for number in range(_BATCH)
            ]
            figures[f"save {_BATCH:,} baselines, ms"] = _median_ms(lambda: store.write(batch), 1)
        figures["open and check, ms"] = _median_ms(lambda: Store(folder).close())
        with Server(folder) as server:

            def get(path: str) -> Callable[[], object]:
                return lambda: server.http.get(f"/people/ana/{path}").raise_for_status()

            return figures | {
                "history, ms": _median_ms(get("history")),
                "last 30 days, ms": _median_ms(get(f"history?since={2 * (n_days - 30)}")),
                "open a stream, ms": _median_ms(lambda: server.open(person="ana")),
                "export, ms": _median_ms(get("export"), 1),
                "erase another, ms": _median_ms(
                    lambda: server.http.delete("/people/person 0").raise_for_status(), 1
                ),
            }


def _minute(number: int, kind: str = "explicit") -> Baseline:
    return numbered(number, like=learned(seconds=60), kind=kind)


def _live_a_day(store: Store, day: int) -> None:
    ana, first = store.person("ana"), 2 * day
    explicit = _minute(first)
    earlier = [_minute(number).id for number in range(max(0, first - _N_SCREENED), first)]
    store.write(
        [
            SaveBaseline(ana, "push", explicit),
            SaveScreening(ana, screening(explicit.id, earlier[::2], earlier[1::2])),
            SaveBaseline(ana, "push", _minute(first + 1, "passive")),
            SaveSummary(ana, summary(f"day {day}", started_at=first)),
        ]
    )


def _median_ms(job: Callable[[], object], n_runs: int = 5) -> float:
    def once() -> float:
        began_at = time.perf_counter()
        job()
        return 1e3 * (time.perf_counter() - began_at)

    return statistics.median(once() for _ in range(n_runs))


if __name__ == "__main__":
    main()
