"""Serves moto on a loopback port, corrected where kops or Karpenter needs more.

Usage: serve_moto.py PORT
"""

import gc
import logging
import sys
import threading
from collections.abc import Callable
from typing import Any

from moto import backends
from moto.autoscaling.models import AutoScalingBackend, FakeAutoScalingGroup
from moto.core.responses import ActionResult
from moto.ec2.models.elastic_network_interfaces import NetworkInterface
from moto.ec2.models.fleets import Fleet
from moto.ec2.models.security_groups import SecurityGroupRule
from moto.ec2.models.subnets import Subnet, SubnetBackend
from moto.ec2.models.vpcs import VPCBackend
from moto.ec2.responses import EC2Response
from moto.ec2.responses.fleets import Fleets
from moto.elbv2.models import FakeLoadBalancer
from moto.iam.responses import IamResponse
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


changing_groups = threading.RLock()


def one_at_a_time(original: Method, *args: Any, **kw: Any) -> Any:
    """kops deletes a group and its instances at once, and moto would leave a replacement behind."""
    with changing_groups:
        return original(*args, **kw)


around(AutoScalingBackend, "delete_auto_scaling_group")(one_at_a_time)
around(AutoScalingBackend, "notify_terminate_instances")(one_at_a_time)


@around(FakeAutoScalingGroup, "update")
def policies_change_in_part(original: Method, group: Any, **kw: Any) -> None:
    """kops sends only what changes of a mixed instances policy, and moto drops the rest."""
    if group.mixed_instances_policy and not kw["launch_template"]:
        change = kw["mixed_instances_policy"] or {}
        kw["mixed_instances_policy"] = group.mixed_instances_policy | change
    original(group, **kw)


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


@around(Fleet, "create_on_demand_requests")
def instances_know_their_reservation(
    original: Method, fleet: Fleet, weight: float
) -> None:
    """Karpenter takes an instance that names no reservation for one that has lost it."""
    original(fleet, weight)
    for launch in fleet.on_demand_instances:
        template_id = launch["launch_spec"].launch_template_spec["LaunchTemplateId"]
        data = fleet.ec2_backend.get_launch_template(template_id).latest_version().data
        wanted = data.get("CapacityReservationSpecification", {})
        if target := wanted.get("CapacityReservationTarget"):
            launch["instance"].capacity_reservation_id = target["CapacityReservationId"]
            launch["instance"].capacity_reservation_specification = wanted


@around(Fleets, "create_fleet")
def fleets_fail_on_request(original: Method, request: Any) -> Any:
    """moto never runs out. A launch with this tag fails with the tag's value as its code."""
    codes = [
        tag["Value"]
        for specification in request._get_param("TagSpecifications", [])
        for tag in specification.get("Tags", [])
        if tag["Key"] == "lab.example.com/fleet-error"
    ]
    if not codes:
        return original(request)
    request.error_on_dryrun()
    errors = [
        {
            "ErrorCode": codes[0],
            "ErrorMessage": "The lab refuses this launch.",
            "LaunchTemplateAndOverrides": {"Overrides": override},
        }
        for config in request._get_param("LaunchTemplateConfigs", [])
        for override in config.get("Overrides", [])
    ]
    return ActionResult({"FleetId": "fleet-refused", "Errors": errors})


@around(IamResponse, "list_instance_profiles")
def profiles_are_listed_by_path(_original: Method, request: Any) -> ActionResult:
    """moto ignores the prefix, so Karpenter would delete kops's profiles as its own strays."""
    prefix = request._get_param("PathPrefix", "/")
    profiles = request.backend.get_instance_profiles()
    found = [profile for profile in profiles if profile.path.startswith(prefix)]
    return ActionResult({"InstanceProfiles": found})


# What follows are calls that moto lacks. They serve one account and region, and know no filters.
reservations: dict[str, dict[str, Any]] = {}
placement_groups: dict[str, dict[str, Any]] = {}
default_volume_key = {"KmsKeyId": "alias/aws/ebs"}


def ec2_call(answer: Callable[[Any], dict[str, Any]]) -> None:
    """Adds the call that a function is named for."""
    setattr(EC2Response, answer.__name__, lambda request: ActionResult(answer(request)))


@ec2_call
def create_capacity_reservation(request: Any) -> dict[str, Any]:
    name = f"cr-{len(reservations):017x}"
    reservations[name] = {
        "CapacityReservationId": name,
        "OwnerId": request.current_account,
        "State": "active",
        "AvailableInstanceCount": request._get_int_param("InstanceCount"),
        "AvailabilityZone": request._get_param("AvailabilityZone"),
        "InstanceType": request._get_param("InstanceType"),
        "InstanceMatchCriteria": request._get_param("InstanceMatchCriteria", "open"),
    }
    return {"CapacityReservation": reservations[name]}


@ec2_call
def describe_capacity_reservations(request: Any) -> dict[str, Any]:
    names = request._get_param("CapacityReservationIds", list(reservations))
    return {"CapacityReservations": [reservations[name] for name in names]}


@ec2_call
def create_placement_group(request: Any) -> dict[str, Any]:
    name = request._get_param("GroupName")
    placement_groups[name] = {
        "GroupId": f"pg-{len(placement_groups):017x}",
        "GroupName": name,
        "State": "available",
        "Strategy": request._get_param("Strategy"),
    }
    return {"PlacementGroup": placement_groups[name]}


@ec2_call
def describe_placement_groups(request: Any) -> dict[str, Any]:
    names = request._get_param("GroupNames", list(placement_groups))
    return {"PlacementGroups": [placement_groups[name] for name in names]}


@ec2_call
def modify_ebs_default_kms_key_id(request: Any) -> dict[str, Any]:
    default_volume_key["KmsKeyId"] = request._get_param("KmsKeyId")
    return default_volume_key


@ec2_call
def get_ebs_default_kms_key_id(_request: Any) -> dict[str, Any]:
    return default_volume_key


if __name__ == "__main__":
    # The access log says "POST /" for nearly every call, and would bury the tracebacks.
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    # moto would list its own folder for each call, and spend much of its time collecting garbage.
    modules = frozenset(backends.list_of_moto_modules())
    backends.list_of_moto_modules = lambda: modules
    gc.set_threshold(100_000)
    main(["--host", "127.0.0.1", "--port", sys.argv[1]])
