"""Serves moto on a loopback port, corrected where kops or Karpenter needs more.

Usage: serve_moto.py PORT
"""

import logging
import sys
from collections.abc import Callable
from typing import Any

from moto.autoscaling.models import AutoScalingBackend
from moto.ec2.models.elastic_network_interfaces import NetworkInterface
from moto.ec2.models.fleets import Fleet
from moto.ec2.models.security_groups import SecurityGroupRule
from moto.ec2.models.subnets import Subnet, SubnetBackend
from moto.ec2.models.vpcs import VPCBackend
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


@around(AutoScalingBackend, "delete_auto_scaling_group")
def groups_outlive_target_groups(
    original: Method, backend: AutoScalingBackend, group_name: str
) -> None:
    """kops deletes both at once, and moto refuses if the target group went first."""
    if group := backend.autoscaling_groups.get(group_name):
        group.target_group_arns = []
    original(backend, group_name)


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


@around(NetworkInterface, "get_filter_value")
def interfaces_have_types(
    original: Method, interface: NetworkInterface, name: str, *args: Any, **kw: Any
) -> Any:
    """kops finds the addresses of a load balancer with this filter, which moto lacks."""
    if name != "interface-type":
        return original(interface, name, *args, **kw)
    balances = interface.description.startswith("ELB net/")
    return "network_load_balancer" if balances else "interface"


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


@around(SubnetBackend, "delete_subnet")
def subnets_release_route_tables(original: Method, backend: Any, subnet_id: str) -> Any:
    """Otherwise kops delete cluster retries the route table for ever."""
    subnet = original(backend, subnet_id)
    for table in backend.route_tables.values():
        table.associations = {
            key: target
            for key, target in table.associations.items()
            if target != subnet_id
        }
    return subnet


@around(VPCBackend, "delete_vpc")
def dhcp_options_outlive_vpcs(original: Method, backend: Any, vpc_id: str) -> Any:
    """moto deletes them with the VPC, and kops then retries their deletion for ever."""
    options = backend.get_vpc(vpc_id).dhcp_options
    vpc = original(backend, vpc_id)
    if options:
        backend.dhcp_options_sets[options.id] = options
    return vpc


@around(Fleet, "get_launch_spec_counts")
def fleets_use_security_groups(original: Method, fleet: Fleet, weight: float) -> Any:
    """moto ignores a launch template's groups, so Karpenter would see drift at once."""
    for spec in fleet.launch_specs:
        template_id = (spec.launch_template_spec or {})["LaunchTemplateId"]
        data = fleet.ec2_backend.get_launch_template(template_id).latest_version().data
        primary = data.get("NetworkInterfaces", [{}])[0]
        spec.group_set = primary.get("Groups") or data.get("SecurityGroupIds", [])
    return original(fleet, weight)


if __name__ == "__main__":
    # The access log says "POST /" for nearly every call, and would bury the tracebacks.
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    main(["--host", "127.0.0.1", "--port", sys.argv[1]])
