"""The JSON Schema of report.json, made from the classes that write it."""

from dataclasses import fields
from typing import Any

import msgspec

from netprobe.model.report import REPORT_FORMAT, Finding, Report

ALWAYS = ["format", "verdict", "findings", "untested"]
OPTIONAL_IN_A_FINDING = ("fix", "standing")


def report_schema() -> dict[str, Any]:
    """It admits fields that it doesn't list, since a later release may add some to the same format."""
    definitions = msgspec.json.schema(Report)["$defs"]
    for definition in definitions.values():
        for field in definition.get("properties", {}).values():
            field.pop("default", None)
    definitions["Finding"]["required"] = [one.name for one in fields(Finding) if one.name not in OPTIONAL_IN_A_FINDING]
    report = definitions.pop("Report") | {"title": "netprobe report", "required": ALWAYS}
    report["properties"]["format"] = {"const": REPORT_FORMAT}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **report, "$defs": definitions}
