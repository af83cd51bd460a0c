"""The JSON Schema of report.json, made from the classes that write it."""

from dataclasses import fields
from typing import Any

import msgspec

from netprobe.model.report import REPORT_FORMAT, Finding, Report

ALWAYS = ["format", "verdict", "findings", "untested"]
OPTIONAL_IN_A_FINDING = ("fix", "standing")


def report_schema() -> dict[str, Any]:
    """Build the schema. It allows unlisted fields, since a later release may add some to the same format."""
    definitions = msgspec.json.schema(Report)["$defs"]
    for definition in definitions.values():
        for field in definition.get("properties", {}).values():
            field.pop("default", None)
    finding_fields = (field.name for field in fields(Finding))
    definitions["Finding"]["required"] = [name for name in finding_fields if name not in OPTIONAL_IN_A_FINDING]
    report = definitions.pop("Report") | {"title": "netprobe report", "required": ALWAYS}
    report["properties"]["format"] = {"const": REPORT_FORMAT}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **report, "$defs": definitions}
