"""This process's part in training on several machines, as `TF_CONFIG` sets it out."""

import json
import os

from glomkeras.errors import RecipeError


def in_cluster() -> bool:
    return len(_roles()) > 1


def leads() -> bool:
    """Whether this process keeps the run folder: the chief does, or else the first worker."""
    return not in_cluster() or _roles()[0]


def _roles() -> list[bool]:
    """For each process of the cluster, whether it is this one."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        if not (cluster := config.get("cluster")):
            return []
        own = config["task"]["type"], int(config["task"]["index"])
        roles = [
            (kind, index) == own
            for kind in ("chief", "worker")
            for index in range(len(cluster.get(kind, [])))
        ]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise RecipeError(f"TF_CONFIG must be JSON with a cluster and a task: {error}.") from error
    if not any(roles) or cluster.keys() - {"chief", "worker"}:
        raise RecipeError("TF_CONFIG may list a chief and workers, and its task must be one.")
    return roles
