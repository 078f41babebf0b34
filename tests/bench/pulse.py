"""The pulse binary, driven through its command line and as an MCP server."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

Json = dict[str, Any]

# A child's peak memory starts from its parent's, so a small process has to do the spawning.
PEAK_MEMORY_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", usage.ru_maxrss)
sys.exit(status != 0)
"""


class PulseError(Exception):
    """Pulse refused a command or stopped."""


@dataclass
class Server:
    """A bare JSON-RPC client, so that no client library's time is counted as the server's."""

    process_id: int
    requests: IO[bytes]
    replies: IO[bytes]
    log: IO[bytes]
    last_id: int = 0

    def send(self, message: Json) -> None:
        # A dead server is reported, with its log, when its reply fails to come.
        with suppress(BrokenPipeError):
            self.requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.requests.flush()

    def ask(self, method: str, parameters: Json) -> Json:
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": parameters})
        for line in self.replies:
            reply = json.loads(line)
            if reply.get("id") == self.last_id:
                if "error" in reply:
                    raise PulseError(reply["error"])
                return dict(reply["result"])
        self.log.seek(0)
        raise PulseError(f"the server stopped: {self.log.read().decode(errors='replace')}")

    def call(self, tool: str, arguments: Json) -> Json:
        result = self.ask("tools/call", {"name": tool, "arguments": arguments})
        text = result["content"][0]["text"]
        if result.get("isError") or (envelope := json.loads(text))["errors"]:
            raise PulseError(text)
        return dict(envelope["data"])

    def rows(self, request: Json) -> list[Json]:
        return list(self.call("pulse_process", request).get("data", []))

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.process_id}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024


@dataclass(frozen=True)
class Pulse:
    binary: Path
    directory: Path
    """The server's data root and the command line's working directory."""

    def run(self, *arguments: str | Path, launcher: tuple[str, ...] = ()) -> str:
        command = [*launcher, self.binary, *arguments]
        done = subprocess.run(command, cwd=self.directory, capture_output=True, text=True)
        if done.returncode:
            raise PulseError(f"pulse {' '.join(map(str, arguments))}: {done.stderr}{done.stdout}")
        return done.stdout

    def run_with_peak_bytes(self, *arguments: str | Path) -> tuple[str, int]:
        launcher = (sys.executable, "-S", "-c", PEAK_MEMORY_LAUNCHER)
        output, _, kibibytes = self.run(*arguments, launcher=launcher).rpartition(" ")
        return output, int(kibibytes) * 1024

    def import_(self, format_name: str, source: Path, cohort: Path) -> None:
        self.run("import", format_name, "-i", source, "-o", cohort)

    def export(self, format_name: str, cohort: Path, target: Path) -> None:
        self.run("export", format_name, "-i", cohort, "-o", target)

    def inspect(self, cohort: Path) -> Json:
        return dict(json.loads(self.run("cohort", "inspect", cohort, "--json"))["data"])

    def on(self, cohort: Path, request: Json) -> Json:
        return {"cohort": {"filename": str(cohort.relative_to(self.directory))}, **request}

    @contextmanager
    def serve(self, *options: str) -> Iterator[Server]:
        command = [str(self.binary), "mcp", "--data-dir", str(self.directory), *options]
        command += ["--limit", "max_response_bytes=unlimited"]
        pipe = subprocess.PIPE
        with TemporaryFile() as log:
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log)
            try:
                assert process.stdin and process.stdout
                server = Server(process.pid, process.stdin, process.stdout, log)
                client = {"name": "pulse-bench", "version": "1"}
                hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
                server.ask("initialize", hello)
                server.send({"method": "notifications/initialized"})
                yield server
            finally:
                process.kill()
                process.communicate()
