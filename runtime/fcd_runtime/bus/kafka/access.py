"""Kafka's ACLs let an application use its own topics, and the services all of FCD's."""

from functools import partial

from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)
from pydantic import BaseModel

from fcd.errors import FcdError
from fcd.front_door import group_prefix
from fcd_runtime.bus.kafka.cluster import Cluster

_SECONDS = 30


class Permission(BaseModel):
    principal: str
    operation: str
    resource: str
    name: str
    pattern: str = "literal"


def permissions_of_services(cluster: Cluster, principal: str) -> list[Permission]:
    who, everything = _checked(principal), cluster.topic("")
    needs = [("read", "topic"), ("write", "topic"), ("create", "topic"), ("read", "group")]
    needs.append(("describe_configs", "topic"))  # an erasure tells how long the topics keep records
    allow = partial(Permission, principal=who, name=everything, pattern="prefixed")
    return [allow(operation=verb, resource=kind) for verb, kind in needs]


def permissions_of(cluster: Cluster, application: str, principal: str | None) -> list[Permission]:
    """List an application's ACLs. Whoever may read or write a topic may describe it too."""
    allow = partial(Permission, principal=_checked(principal or f"User:{application}"))
    groups = group_prefix(cluster.prefix, application)
    return [
        allow(operation="write", resource="topic", name=cluster.inbound(application)),
        allow(operation="read", resource="topic", name=cluster.outbound(application)),
        allow(operation="write", resource="topic", name=cluster.lineage(application)),
        allow(operation="read", resource="group", name=groups, pattern="prefixed"),
    ]


def apply(cluster: Cluster, permissions: list[Permission], *, granted: bool) -> None:
    """Grant the ACLs, or take them away. Either is harmless to repeat."""
    admin = cluster.admin()
    try:
        if granted:
            bindings = [AclBinding(*_parts(each)) for each in permissions]
            changes = list(admin.create_acls(bindings, request_timeout=_SECONDS).values())
        else:
            filters = [AclBindingFilter(*_parts(each)) for each in permissions]
            changes = list(admin.delete_acls(filters, request_timeout=_SECONDS).values())
        for change in changes:
            change.result()
    except KafkaException as error:
        raise cluster.unusable(error) from error


def _checked(principal: str) -> str:
    if ":" not in principal:
        raise FcdError(f"a principal has a type, as in 'User:{principal}'")
    return principal


def _parts(
    permission: Permission,
) -> tuple[ResourceType, str, ResourcePatternType, str, str, AclOperation, AclPermissionType]:
    return (
        ResourceType[permission.resource.upper()],
        permission.name,
        ResourcePatternType[permission.pattern.upper()],
        permission.principal,
        "*",
        AclOperation[permission.operation.upper()],
        AclPermissionType.ALLOW,
    )
