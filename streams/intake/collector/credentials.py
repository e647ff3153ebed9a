"""Finding the cluster and the credentials for it, in the places where kubectl looks."""

import os
from pathlib import Path

import yaml
from kubernetes import client, config

from models.errors import UserError

_HOME_KUBECONFIG = "~/.kube/config"


def load_credentials(kubeconfig: str | None, context: str | None) -> client.Configuration:
    """From `kubeconfig`, else $KUBECONFIG, else the user's own file, else the pod's service account."""
    configuration = client.Configuration()
    paths = kubeconfig or os.environ.get("KUBECONFIG")
    if paths or context or _existing(_HOME_KUBECONFIG):
        _load_kubeconfig(paths or _HOME_KUBECONFIG, context, configuration)
        return configuration
    try:
        config.load_incluster_config(configuration)  # type: ignore[no-untyped-call]
    except (config.ConfigException, OSError) as error:
        raise UserError(
            f"no kubeconfig, and no service account of a pod ({error}); name a file with --kubeconfig"
        ) from error
    return configuration


def _existing(paths: str) -> list[Path]:
    # pathlib would raise for a container's user, who may have no home, or one that it cannot read.
    expanded = map(os.path.expanduser, paths.split(os.pathsep))
    return list(map(Path, filter(os.path.exists, expanded)))


def _load_kubeconfig(paths: str, context: str | None, configuration: client.Configuration) -> None:
    files = _existing(paths)
    if not files:
        raise UserError(f"{paths}: no such kubeconfig; name one with --kubeconfig")
    unset_host = configuration.host
    try:
        config.load_kube_config(paths, context or _current_context(files), configuration)  # type: ignore[no-untyped-call]
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from error
    except config.ConfigException as error:
        raise UserError(f"{paths}: {_without_entries(str(error))}") from error
    # The next two keep the library's words back, because they can quote a token.
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{paths}: not valid YAML{line}") from error
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{paths}: not a kubeconfig in UTF-8; check it with `kubectl config view`") from error
    if configuration.host == unset_host:
        raise UserError(f"{paths}: the context's cluster names no server")


def _current_context(files: list[Path]) -> str | None:
    """kubectl takes the first file's. The library would take the last one's, and so watch another cluster."""
    contexts = ((yaml.safe_load(file.read_bytes()) or {}).get("current-context") for file in files)
    return next(filter(None, contexts), None)


def _without_entries(message: str) -> str:
    """The library names an entry by printing all of it, credentials included."""
    return message.partition("{")[0].rstrip("/")
