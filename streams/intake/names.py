"""Checks on the names that become keys of tables and subjects of rows."""

from models.quantity import INT64_MAX
from streams.intake import limits
from streams.intake.outcomes import BadEntry

DEFAULT_NAMESPACE = "default"


def checked(name: str | None, what: str) -> str:
    if not name:
        raise BadEntry("bad_name", f"{what} is missing or empty")
    if len(name) > limits.NAME_LENGTH:
        raise BadEntry("bad_name", f"{what} is past the limit of {limits.NAME_LENGTH} characters")
    if "/" in name:
        raise BadEntry("bad_name", f"{what} {name!r} holds a slash")
    return name


def checked_cluster(name: str) -> str:
    """A slash is allowed here: EKS names a cluster by its ARN."""
    if len(name) > limits.NAME_LENGTH:
        raise BadEntry("bad_name", f"the cluster's name is past the limit of {limits.NAME_LENGTH} characters")
    if not name.isprintable():
        raise BadEntry("bad_name", f"the cluster's name {name!r} holds a character that cannot be printed")
    return name


def version(resource_version: str | float | None) -> int | None:
    """Only integers can be compared, so anything else is no version."""
    text = str(resource_version).removesuffix(".0") if type(resource_version) is float else str(resource_version)
    if len(text) < 20 and text.isdigit() and text.isascii() and (number := int(text)) <= INT64_MAX:
        return number
    return None
