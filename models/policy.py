"""The policy: what upstream takes from flags and start-up state, and what to publish."""

import hashlib
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

import orjson
import pydantic
from pydantic import AfterValidator, Field, StrictBool

from models.decisions import KINDS
from models.errors import UserError
from models.facts import PolicyChange

# Raise it whenever the same facts and policy would give other rows.
RULES_REVISION = 1
MAX_POLICY_BYTES = 256 * 1024

QosLevel = Literal["shared_cores", "dedicated_cores", "reclaimed_cores", "system_cores"]
EnhancementKey = Literal[
    "katalyst.kubewharf.io/cpu_enhancement",
    "katalyst.kubewharf.io/memory_enhancement",
    "katalyst.kubewharf.io/network_enhancement",
]
KatalystDialect = Literal["0.5.3", "0.5.47"]
YunikornDialect = Literal["classic", "1.9"]


class BadPolicy(UserError):
    """A policy that cannot be used, with each fault named."""


class PolicyTooNew(UserError):
    """A later release wrote the policy. Going on with older rules would publish other rows than its workers do."""


def _known_kinds(names: list[str]) -> list[str]:
    if unknown := [name for name in names if name not in KINDS]:
        raise ValueError(f"unknown kind {unknown[0]!r}; the kinds are {', '.join(KINDS)}")
    return [name for name in KINDS if name in names]


class _Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)


class QosPolicy(_Section):
    selectors: dict[QosLevel, dict[str, str]] = {}
    enhancement_aliases: dict[EnhancementKey, str] = {}
    enhancement_defaults: dict[str, str] = {}

    @pydantic.field_validator("enhancement_aliases")
    @classmethod
    def _aliases_differ(cls, aliases: dict[EnhancementKey, str]) -> dict[EnhancementKey, str]:
        if len(set(aliases.values())) < len(aliases):
            raise ValueError("two enhancements share one alias, which Katalyst would give to either at random")
        return aliases


class KatalystPolicy(_Section):
    dialect: KatalystDialect = "0.5.3"


class YunikornPolicy(_Section):
    dialect: YunikornDialect = "classic"
    namespace: Annotated[str, Field(pattern=r"^[a-z0-9-]{1,63}$")] = "yunikorn"
    user_label: Annotated[str, Field(min_length=1)] = "yunikorn.apache.org/username"
    unique_app_ids: StrictBool = False

    @pydantic.model_validator(mode="after")
    def _unique_ids_need_generated_ids(self) -> Self:
        if self.unique_app_ids and self.dialect == "classic":
            raise ValueError('unique_app_ids needs dialect = "1.9"')
        return self


class OutputPolicy(_Section):
    kinds: Annotated[list[str], AfterValidator(_known_kinds)] = list(KINDS)
    labels: Annotated[list[str], AfterValidator(lambda keys: sorted(set(keys)))] = ["app", "app.kubernetes.io/name"]


class HistoryPolicy(_Section):
    tombstone_hours: Annotated[float, Field(ge=0, le=1_000_000, strict=True)] = 24.0


class Policy(_Section):
    qos: QosPolicy = QosPolicy()
    katalyst: KatalystPolicy = KatalystPolicy()
    yunikorn: YunikornPolicy = YunikornPolicy()
    output: OutputPolicy = OutputPolicy()
    history: HistoryPolicy = HistoryPolicy()

    def as_change(self, generation: int) -> PolicyChange:
        return PolicyChange(generation=generation, revision=RULES_REVISION, policy=self.model_dump())


def policy_id(change: PolicyChange) -> str:
    """A fingerprint of the policy and the rules' revision; the generation plays no part."""
    return hashlib.sha256(orjson.dumps([change.revision, change.policy], option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def precedence(change: PolicyChange) -> tuple[int, str]:
    """The id breaks a tie, so partitions that got two changes in different orders still agree."""
    return change.generation, policy_id(change)


def refuse_later_revision(change: PolicyChange) -> None:
    if change.revision > RULES_REVISION:
        raise PolicyTooNew(
            f"the journal's policy is for revision {change.revision} of the rules, "
            f"and this release has revision {RULES_REVISION}: upgrade"
        )


def _faults(error: pydantic.ValidationError) -> str:
    faults = []
    for fault in error.errors():
        key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        if fault["type"] == "extra_forbidden":
            faults.append(f"unknown key {key}")
        elif fault["type"] == "value_error":
            faults.append(f"{key}: {fault['msg'].removeprefix('Value error, ')}")
        else:
            dotted = fault["type"] == "string_type" and isinstance(fault["input"], dict)
            hint = " (put quotes round a key that holds a dot)" if dotted else ""
            faults.append(f"{key}: {fault['msg']}, not {fault['input']!r}{hint}")
    return "; ".join(faults)


def load_policy(path: Path) -> Policy:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_POLICY_BYTES + 1)
        if len(content) > MAX_POLICY_BYTES:
            raise BadPolicy(f"{path}: past the limit of {MAX_POLICY_BYTES // 1024} KiB for a policy")
        return Policy.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except OSError as error:
        raise BadPolicy(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise BadPolicy(f"{path}: not UTF-8 at byte {error.start}; save the file as UTF-8") from error
    except pydantic.ValidationError as error:
        raise BadPolicy(f"{path}: {_faults(error)}") from error
    except (ValueError, RecursionError) as error:
        raise BadPolicy(f"{path}: not valid TOML: {error}") from error
