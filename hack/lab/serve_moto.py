"""Serves moto on a loopback port, corrected where kops relies on what AWS does.

Usage: serve_moto.py PORT
"""

import sys
from collections.abc import Callable
from typing import Any

from moto.autoscaling.models import AutoScalingBackend
from moto.ec2.models.security_groups import SecurityGroupRule
from moto.ec2.models.subnets import Subnet
from moto.elbv2.models import FakeLoadBalancer
from moto.server import main

Method = Callable[..., Any]


def around(owner: type, name: str) -> Callable[[Method], None]:
    """Replaces a method with a function that gets the original as its first argument."""

    def install(correction: Method) -> None:
        original = getattr(owner, name)
        setattr(owner, name, lambda *args, **kw: correction(original, *args, **kw))

    return install


@around(AutoScalingBackend, "describe_warm_pool")
def no_group_has_no_warm_pool(
    original: Method, backend: AutoScalingBackend, group_name: str
) -> Any:
    """moto crashes on the warm pool of a group that is yet to be made."""
    if group_name not in backend.autoscaling_groups:
        return None
    return original(backend, group_name)


@around(SecurityGroupRule, "__init__")
def ports_are_optional(original: Method, *args: Any, **kw: Any) -> None:
    """moto wants a port range even for protocols such as IP-in-IP."""
    head, ports, tail = args[:4], args[4:6], args[6:]
    original(*head, *(-1 if port is None else port for port in ports), *tail, **kw)


@around(FakeLoadBalancer, "__init__")
def balancers_start_active(
    original: Method, balancer: FakeLoadBalancer, *args: Any, **kw: Any
) -> None:
    """Spares kops the wait for a load balancer that is being provisioned."""
    original(balancer, *args, **kw)
    balancer.activate()


@around(Subnet, "__init__")
def subnets_have_name_options(
    original: Method, subnet: Any, *args: Any, **kw: Any
) -> None:
    """AWS always returns these, and kops panics without them. They are what kops sets."""
    original(subnet, *args, **kw)
    subnet.private_dns_name_options_on_launch = {
        "EnableResourceNameDnsAAAARecord": False,
        "EnableResourceNameDnsARecord": True,
        "HostnameType": "resource-name",
    }


if __name__ == "__main__":
    main(["--host", "127.0.0.1", "--port", sys.argv[1]])
