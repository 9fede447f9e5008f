"""Copies recorded transcripts without their long texts, which are the programs' own prompts.

usage: excerpt.py DIRECTORY OPENCODE_DATABASE OUTPUT_DIRECTORY
"""

import json
import sqlite3
import sys
from pathlib import Path

LONGEST_TEXT = 160
# These rows hold nothing but prompts and lists of tools.
SKIPPED_ROWS = ("attachment", "turn_context", "world_state", "file-history-snapshot")
TABLES = {
    "session": "id, directory, parent_id, time_created",
    "message": "id, session_id, time_created, data",
    "part": "id, session_id, message_id, data",
}


def shortened(value: object) -> object:
    if isinstance(value, str):
        return value if len(value) <= LONGEST_TEXT else value[:20]
    if isinstance(value, list):
        return [shortened(item) for item in value]
    if isinstance(value, dict):
        return {key: shortened(item) for key, item in value.items()}
    return value


def main(source: Path, database: Path, output: Path) -> None:
    for path in source.glob("*.jsonl"):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        kept = [shortened(row) for row in rows if row.get("type") not in SKIPPED_ROWS]
        (output / path.name).write_text("".join(json.dumps(row) + "\n" for row in kept))
    copy = sqlite3.connect(":memory:")
    copy.execute("ATTACH ? AS source", [str(database)])
    for table, columns in TABLES.items():
        copy.execute(f"CREATE TABLE {table} AS SELECT {columns} FROM source.{table}")
    (output / "opencode.sql").write_text("\n".join(copy.iterdump()) + "\n")


main(*map(Path, sys.argv[1:]))
