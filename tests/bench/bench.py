"""One run of the benchmark: its options, the files it keeps and the cases that failed."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from answers import WrongAnswer
from pulse import Pulse, PulseError
from tables import Table, write_csv

Case = TypeVar("Case")
Result = TypeVar("Result")


@dataclass
class Bench:
    pulse: Pulse
    rows: int
    only: str
    repeats: int | None
    attempts: int = 0
    failures: list[str] = field(default_factory=list)

    def measure(
        self, cases: Mapping[str, Case], measure: Callable[[Case], Result]
    ) -> dict[str, Result]:
        """Measure the selected cases. One that fails is noted and does not stop the others."""
        results = {}
        for name, case in cases.items():
            if self.only in name:
                self.attempts += 1
                print(f"... {name}", file=sys.stderr)
                try:
                    results[name] = measure(case)
                except (PulseError, WrongAnswer) as failure:
                    print(f"FAILED {name}: {failure}", file=sys.stderr)
                    self.failures.append(name)
        return results

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for files too large to keep, where the server may read them."""
        with TemporaryDirectory(prefix="scratch-", dir=self.pulse.directory) as folder:
            yield Path(folder)

    def file(self, name: str, write: Callable[[Path], object], newer_than: float = 0) -> Path:
        """A file kept between runs. It appears whole or not at all."""
        path = self.pulse.directory / name
        if not path.exists() or path.stat().st_mtime < newer_than:
            with self.scratch() as folder:
                write(folder / name)
                (folder / name).replace(path)
        return path

    def csv(self, table: Table, rows: int | None = None) -> Path:
        count = rows or self.rows
        return self.file(
            f"{table.__name__}-{count}.csv", lambda path: write_csv(table(count), path)
        )

    def cohort(self, csv: Path) -> Path:
        changed = max(csv.stat().st_mtime, self.pulse.binary.stat().st_mtime)
        return self.file(f"{csv.stem}.pulse", partial(self.pulse.import_, "csv", csv), changed)
