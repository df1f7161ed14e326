"""What stands between applying a manifest and running its pods."""

import math
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct

from toolkit.model.workloads import Workload


class Rollout(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a controller gets from its pods in `Cluster.old_pods` to those in `Cluster.pods`."""

    strategy: Literal["RollingUpdate", "Recreate", "OrderedReady", "Parallel"]
    """The last two are a StatefulSet's pod management policies."""
    max_surge: int | str = 0
    """A count, or a percentage such as "25%"."""
    max_unavailable: int | str = 1
    partition: int = 0
    """A StatefulSet keeps the pods with a lower ordinal."""
    old: Workload = Workload()
    assumed: bool = False
    """The snapshot lacks the live pod template, so the manifest may not change it at all."""
    weights: tuple[int, ...] = ()
    """Argo's shares of traffic, in percent. Old pods leave only once the whole share of new pods is available."""

    def limits(self, replicas: int) -> tuple[int, int]:
        """maxSurge and maxUnavailable as counts. If both come to zero, the controller lets one pod be unavailable."""

        def pods(value: int | str) -> float:
            return int(value.removesuffix("%")) * replicas / 100 if isinstance(value, str) else value

        surge, unavailable = math.ceil(pods(self.max_surge)), math.floor(pods(self.max_unavailable))
        return surge, unavailable if surge or unavailable else 1


class ObstacleReason(StrEnum):
    REFUSED = "refused"
    NO_ROOM = "no room"
    ROLLOUT_HANGS = "rollout hangs"
    HOOK_HANGS = "hook hangs"
    UNKNOWN_PODS = "unknown pods"
    AUTOSCALER_FAILS = "autoscaler fails"


class Obstacle(Struct, frozen=True, kw_only=True):
    """Why a workload would not run, or may not, where no pending pod shows it."""

    workload: str
    """As `namespace/Kind/name`."""
    reason: ObstacleReason
    sure: bool
    message: str
    pods: int = 0
    """How many pods get no node because of it, where that is known."""

    @property
    def summary(self) -> str:
        """A clause for a headline."""
        name = short_name(self.workload)
        refused = "claim" if "/PersistentVolumeClaim/" in self.workload else "pods of"
        return {
            ObstacleReason.REFUSED: f"the API server {'refuses' if self.sure else 'may refuse'} the {refused} {name}",
            ObstacleReason.NO_ROOM: f"{name} {'lacks' if self.sure else 'may lack'} room",
            ObstacleReason.ROLLOUT_HANGS: f"the rollout of {name} {'hangs' if self.sure else 'may hang'}",
            ObstacleReason.HOOK_HANGS: f"the hook {name} {'hangs' if self.sure else 'may hang'}",
            ObstacleReason.UNKNOWN_PODS: f"cannot tell what pods {name} makes",
            ObstacleReason.AUTOSCALER_FAILS: f"the autoscaler {'would' if self.sure else 'may'} not start",
        }[self.reason]

    def to_dict(self) -> dict[str, Any]:
        return {
            "workload": short_name(self.workload),
            "reason": self.reason.value,
            "sure": self.sure,
            "message": self.message,
        }


def short_name(workload: str) -> str:
    """`namespace/name` from `namespace/Kind/name`."""
    namespace, _, name = workload.split("/", 2)
    return f"{namespace}/{name}"
