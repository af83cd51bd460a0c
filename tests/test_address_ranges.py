"""Searching many CIDRs for an address."""

import pytest

from netprobe.model.addresses import Ranges

CIDRS = ["10.2.0.0/24", "10.0.0.0/16", "10.0.1.0/24", "10.0.0.0/24", "fd00:1::/64", "192.0.2.7", "", "no range"]


@pytest.mark.parametrize("address", ["10.0.0.0", "10.0.2.1", "10.0.255.255", "10.2.0.255", "fd00:1::9", "192.0.2.7"])
def test_an_address_is_found_in_nested_ranges_of_either_family(address):
    assert address in Ranges(CIDRS)
    assert address not in Ranges([])


@pytest.mark.parametrize("address", ["9.255.255.255", "10.1.0.0", "10.2.1.0", "fd00:2::", "::10.0.0.1", "db", ""])
def test_anything_else_is_in_none(address):
    assert address not in Ranges(CIDRS)
