import pytest

from trunkline.net.policy import AddressPolicy

PRIVATE = [
    "127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.100.100.200",
    "168.63.129.16", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00:ec2::254", "ff02::1",
    "::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::", "2001::1",
]  # fmt: skip


@pytest.mark.parametrize("address", PRIVATE)
def test_private_addresses_are_refused_by_default(address):
    assert not AddressPolicy().allows_address(address, 80)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:4700::1111", "::ffff:93.184.216.34"])
def test_public_addresses_are_allowed(address):
    assert AddressPolicy().allows_address(address, 443)


def test_an_entry_allows_only_its_range_name_and_port():
    policy = AddressPolicy(["10.2.0.0/16", "*.corp.example", "127.0.0.1:9001", "[::1]:80"])
    assert all(policy.allows_address(*place) for place in [("10.2.9.9", 1), ("127.0.0.1", 9001), ("::1", 80)])
    assert not any(policy.allows_address(*place) for place in [("10.3.0.1", 1), ("127.0.0.1", 1), ("::1", 1)])
    assert policy.allows_name("A.Corp.Example.", 443)
    assert not any(
        policy.allows_name(h, 80) for h in ["evilcorp.example", "::1%.corp.example", "corp.example"]
    )


@pytest.mark.parametrize("entry", ["*", "http://a.example", "10.0.0.0/99", ""])
def test_a_bad_entry_shows_how_to_write_one(entry):
    with pytest.raises(ValueError, match="Write it like"):
        AddressPolicy([entry])
