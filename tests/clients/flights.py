"""Ask Pulse about the nycflights13 flights through the official MCP client, and check with pandas.

Usage, with requirements.txt installed: python tests/clients/flights.py PULSE_BINARY
"""

import asyncio
import json
import math
import subprocess
import sys
import zipfile
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas
from mcp import Client, StdioServerParameters
from mcp.types import TextContent

Json = dict[str, Any]

COHORT = "flights.pulse"
SAMPLE_SIZE = 5
MEAN_DELAY_BY_CARRIER = {
    "cohort": {"filename": COHORT},
    "groups": [{"type": "GROUP_CATEGORY", "field": "carrier"}],
    "aggregations": [{"type": "AGG_AVERAGE", "field": "arr_delay", "label": "delay"}],
}


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"got {actual}, expected {expected}")


async def call(client: Client, tool: str, arguments: Json) -> Json:
    result = await client.call_tool(tool, arguments)
    [item] = result.content
    assert isinstance(item, TextContent), f"{tool} answered with {item.type}"
    assert not result.is_error, item.text
    envelope = json.loads(item.text)
    expect(envelope["errors"], [])
    return dict(envelope["data"])


async def tools_are_listed(client: Client, _: pandas.DataFrame) -> None:
    listed = {tool.name for tool in (await client.list_tools()).tools}
    wanted = {"pulse_inspect", "pulse_predict", "pulse_process", "pulse_sample"}
    expect(listed & wanted, wanted)


async def inspect_finds_every_column_and_row(client: Client, flights: pandas.DataFrame) -> None:
    facts = await call(client, "pulse_inspect", {"path": COHORT})
    expect([field["name"] for field in facts["fields"]], list(flights.columns))
    expect(facts["record_count"], len(flights))


async def sample_gives_the_first_records(client: Client, flights: pandas.DataFrame) -> None:
    rows = (await call(client, "pulse_sample", {"path": COHORT, "count": SAMPLE_SIZE}))["rows"]
    expect(rows, flights.head(SAMPLE_SIZE).to_dict("records"))


async def predict_accepts_the_request(client: Client, _: pandas.DataFrame) -> None:
    expect((await call(client, "pulse_predict", MEAN_DELAY_BY_CARRIER))["valid"], True)


async def mean_delays_equal_pandas(client: Client, flights: pandas.DataFrame) -> None:
    rows = (await call(client, "pulse_process", MEAN_DELAY_BY_CARRIER))["data"]
    means = flights.groupby("carrier")["arr_delay"].mean()
    expect([row["carrier"] for row in rows], list(means.index))
    for row, mean in zip(rows, means, strict=True):
        assert math.isclose(row["delay"], mean, rel_tol=1e-9), f"got {row}, expected {mean}"


CHECKS = [
    tools_are_listed,
    inspect_finds_every_column_and_row,
    sample_gives_the_first_records,
    predict_accepts_the_request,
    mean_delays_equal_pandas,
]


def extract_flights(folder: Path) -> str:
    # Importing the package would need pkg_resources and parse all five of its tables.
    zipped = distribution("nycflights13").locate_file("nycflights13/data/flights.csv.zip")
    with zipfile.ZipFile(str(zipped)) as archive:
        return archive.extract("flights.csv", folder)


async def count_failures(binary: str, folder: Path) -> int:
    csv = extract_flights(folder)
    subprocess.run([binary, "import", "csv", "-i", csv, "-o", folder / COHORT], check=True)
    flights = pandas.read_csv(csv)
    server = StdioServerParameters(command=binary, args=["mcp", "--data-dir", str(folder)])
    failures = 0
    async with Client(server, read_timeout_seconds=120) as client:
        for check in CHECKS:
            try:
                await check(client, flights)
                print(f"ok {check.__name__}")
            except Exception as error:  # noqa: BLE001 - one failure must not hide the rest
                print(f"FAILED {check.__name__}: {error!r}")
                failures += 1
    return failures


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with TemporaryDirectory() as folder:
        failures = asyncio.run(count_failures(sys.argv[1], Path(folder)))
    print(f"{len(CHECKS) - failures} passed, {failures} failed")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
