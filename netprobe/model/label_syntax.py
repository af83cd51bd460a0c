"""What Kubernetes allows in a label's key and value. Each function returns the fault, or "" if there is none."""

import re

NAME = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
DNS_SUBDOMAIN = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*"
RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"


def key_fault(key: str) -> str:
    prefix, slash, name = key.rpartition("/")
    if re.fullmatch(NAME, name) and (not slash or (len(prefix) <= 253 and re.fullmatch(DNS_SUBDOMAIN, prefix))):
        return ""
    return f"is no valid key: after an optional prefix such as example.com/, use {RULE}"


def value_fault(value: str) -> str:
    return "" if not value or re.fullmatch(NAME, value) else f"is no valid value for a label: use {RULE}"
