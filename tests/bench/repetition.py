"""Making a large file cheaply, by repeating the body of a smaller one."""

import shutil
from pathlib import Path


def repeat_body(source: Path, header_bytes: int, copies: int, target: Path) -> None:
    with source.open("rb") as reader, target.open("wb") as writer:
        writer.write(reader.read(header_bytes))
        for _ in range(copies):
            reader.seek(header_bytes)
            shutil.copyfileobj(reader, writer)
