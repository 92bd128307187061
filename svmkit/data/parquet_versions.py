"""Delta and Iceberg tables, whose folders also hold the Parquet files of earlier versions."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from svmkit.base.errors import InputError

_EXPORT = "Export the table as plain Parquet."


def delta_files(folder: Path) -> set[Path]:
    """The files of the latest version, from a replay of the log."""
    commits = sorted(file for file in (folder / "_delta_log").glob("*.json") if file.stem.isdecimal())
    if not commits or int(commits[-1].stem) != len(commits) - 1:
        raise InputError(f"The log of the Delta table {folder} has lost its early versions. {_EXPORT}")
    current: dict[str, object] = {}
    renamed = False
    for commit in commits:
        try:
            actions = [json.loads(line) for line in commit.read_bytes().splitlines() if line.strip()]
            for action in sorted(actions, key=lambda action: "add" in action):
                if "remove" in action:
                    current.pop(action["remove"]["path"], None)
                elif "add" in action:
                    current[action["add"]["path"]] = action["add"].get("deletionVector")
                elif "metaData" in action:
                    settings = action["metaData"].get("configuration", {})
                    renamed = settings.get("delta.columnMapping.mode", "none") != "none"
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{commit} is damaged ({error!r}). {_EXPORT}") from None
    if renamed or any(current.values()):
        raise InputError(f"The Delta table {folder} has deletion vectors or mapped columns. {_EXPORT}")
    return {folder / unquote(path) for path in current}


def check_iceberg(folder: Path) -> None:
    """Refuse an Iceberg table unless rows were only ever added to it, so that all of its files count."""
    for version in folder.glob("metadata/*.metadata.json"):
        if re.search(rb'"operation"\s*:\s*"(?!append)', version.read_bytes()):
            raise InputError(f"{folder} is an Iceberg table, and still holds rows that were replaced. {_EXPORT}")
