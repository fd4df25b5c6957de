"""The server calls no address in its own network for an organization's admin."""

import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from fcd.errors import ForbiddenError

Networks = Sequence[IPv4Network | IPv6Network]

_TRANSLATED = IPv6Network("64:ff9b::/96")


def addresses_to_call(host: str, allowed: Networks) -> list[str]:
    """Resolve the host, and refuse it if one of its addresses is neither public nor allowed.

    The caller must connect to these, since the name may lead elsewhere a moment later.
    """
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    if not all(may_call(address, allowed) for address in addresses):
        cause = f"'{host}' is a loopback, link-local or private address"
        advice = "the operator can set the webhook, or allow it in FCD_WEBHOOK_NETWORKS"
        raise ForbiddenError(f"{cause}; {advice}")
    return addresses


def may_call(written: str, allowed: Networks) -> bool:
    address = ip_address(written)
    if isinstance(address, IPv6Address):  # it may wrap one of IPv4
        translated = IPv4Address(address.packed[-4:]) if address in _TRANSLATED else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    is_local = (
        address.is_multicast or address.is_reserved or getattr(address, "is_site_local", False)
    )
    return (address.is_global and not is_local) or any(address in each for each in allowed)
