"""Keeps infinite numbers out of rows and results. A trace is JSON, which would store them as null."""

import json
import math
from typing import Any


def name_infinity(value: Any) -> Any:
    """Return `Infinity`, `-Infinity` or `NaN` if `value` is that float, and otherwise `value`."""
    return json.dumps(value) if type(value) is float and not math.isfinite(value) else value


def parse_json(text: str) -> Any:
    """Return the value of the JSON `text`, with names for its infinite numbers. Raises `ValueError`."""
    value = json.loads(text, parse_constant=str, parse_float=lambda digits: name_infinity(float(digits)))
    if "\\u" in text:
        json.dumps(value, ensure_ascii=False).encode()  # This rejects a lone surrogate, which no trace can store.
    return value
