"""Builds the environment variables that keep a tool server away from the named database."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from entc.backends.location import DatabaseLocation, SqliteLocation
from entc.backends.named_file import SQLITE_ADDRESS_PATTERN

COPY_MARKER = "_entc.private_copy"
"""A text search configuration that only private PostgreSQL copies have. It equals their default configuration."""

_DATABASE_VARIABLE_PATTERN = re.compile(r"(?i)(?:database|(?:^|_)db)(?:_?name)?$")


def redirect_environment(location: DatabaseLocation, copy_address: str, root: Path) -> dict[str, str]:
    """Return the variables of this process that name `location`, rewritten to name the copy at `copy_address`.

    Each keeps its form, such as the driver and the options of a URL. A relative path starts at `root`.
    """
    if isinstance(location, SqliteLocation):
        values = {name: _redirect_path(value, location.path, copy_address, root) for name, value in os.environ.items()}
        return {name: value for name, value in values.items() if value != os.environ[name]}
    copy_name = copy_address.partition("?")[0].rpartition("/")[2]
    # The host is not compared, because one server has many names.
    spellings = "|".join(map(re.escape, {location.name, quote(location.name)}))
    pattern = re.compile(rf"(postgres[\w+]*://[^/\s]*/|\b(?:dbname|[Dd]atabase)='?)(?:{spellings})(?![^\s?&;'\"])")
    variables = {"PGDATABASE": copy_name}
    for name, value in os.environ.items():
        if value == location.name and _DATABASE_VARIABLE_PATTERN.search(name):
            variables[name] = copy_name
        elif pattern.search(value):
            variables[name] = pattern.sub(lambda match: match[1] + copy_name, value)
    return variables


def build_guard_options() -> str:
    """Return a value for PGOPTIONS with which PostgreSQL accepts a connection only to a private copy.

    The server looks this setting up in the target database during the login, so the address can have any form. A
    read-only default would also apply to the copy, because a client's options override the settings of a database.
    """
    return f"{os.environ.get('PGOPTIONS', '')} -c default_text_search_config={COPY_MARKER}".lstrip()


def _redirect_path(value: str, named_path: Path, copy_path: str, root: Path) -> str:
    match = SQLITE_ADDRESS_PATTERN.fullmatch(value)
    if not match or not (path := root / match[2]).is_file() or not path.samefile(named_path):
        return value
    return f"{match[1] or ''}{copy_path}{match[3]}"
