"""What a ResourceQuota counts, and whether it admits more."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from toolkit.model.admission import ResourceQuota
from toolkit.model.quantity import parse_amount, to_readable
from toolkit.model.selectors import selects
from toolkit.model.shape import PodShape
from toolkit.model.storage import Claim
from toolkit.model.workloads import Workload

Charge = Counter[str]
"""Amounts by the quota's entry, such as `requests.cpu`."""
POD_KEY = ("namespace", "workload_kind", "workload_name", "owner_name", "shape")
"""Pods that agree in these columns have the same charge."""
_SYNONYMS = {"count/pods": "pods", "count/persistentvolumeclaims": "persistentvolumeclaims"}
_MUST_BE_STATED = ("requests.cpu", "requests.memory", "limits.cpu", "limits.memory")


class Quota:
    """A quota with its usage. It starts with what the snapshot holds no objects for."""

    def __init__(self, key: str, quota: ResourceQuota) -> None:
        self.key, self.namespace, self._quota = key, key.partition("/")[0], quota
        self.hard = amounts(quota.hard)
        self.used: Charge = Counter(quota.unseen)

    def of_pod(self, shape: PodShape, workload: Workload) -> Charge:
        if not selects(self._quota.scopes, _scopes(shape, workload)):
            return Counter()
        requests = {f"requests.{name}": amount for name, amount in shape.pod_level_requests or shape.requests}
        limits = {f"limits.{name}": amount for name, amount in _limits(workload).items()}
        return Counter(requests | limits | {"pods": 1})

    def of_pods(self, pods: pl.DataFrame, shapes: Sequence[PodShape], workloads: Mapping[str, Workload]) -> Charge:
        total: Charge = Counter()
        for *key, shape, number in pods.group_by(POD_KEY).len().iter_rows():
            total.update(times(self.of_pod(shapes[shape], workload_of(workloads, *key)), number))
        return total

    def of_objects(self, claims: Mapping[str, Claim], workloads: Iterable[str]) -> dict[str, Charge]:
        """The charge of each claim and workload of the namespace, by its key. Those that are free are left out."""
        prefix = f"{self.namespace}/"
        counted = not self._quota.scopes and any(
            entry.startswith("count/") or _is_storage(entry) for entry in self.hard
        )
        found: dict[str, Charge] = {}
        for key, claim in claims.items() if counted else ():
            if key.startswith(prefix):
                own = {"requests.storage": claim.size, "persistentvolumeclaims": 1}
                by_class = {f"{claim.storage_class}.storageclass.storage.k8s.io/{name}": own[name] for name in own}
                found[key] = Counter(own | by_class)
        for key in workloads if counted else ():
            if key.startswith(prefix):
                plural = f"count/{key.split('/')[1].lower()}s."
                found[key] = Counter(entry for entry in self.hard if entry.startswith(plural))
        return found

    def room(self, charge: Charge, wanted: int) -> int:
        """How many of the `wanted` objects with this charge it admits."""
        fits = [(hard - self.used[entry]) // charge[entry] for entry, hard in self.hard.items() if charge[entry]]
        return max(0, min([wanted, *fits]))

    def excess(self, charge: Charge) -> Iterator[str]:
        """A clause for each limit that the charge would exceed."""
        for name, hard in self._quota.hard.items():
            entry = _entry(name)
            if charge[entry] and (needed := self.used[entry] + charge[entry]) > self.hard[entry]:
                shown = to_readable(_resource(entry), needed)
                yield f"ResourceQuota {self.key} allows {name} {hard}, and the namespace would need {shown}"

    def unstated(self, shape: PodShape, workload: Workload) -> Iterator[str]:
        """A clause for each request or limit that the quota needs and a container lacks."""
        by_container = shape.pod_level_requests is None and not workload.pod_limits
        checked = by_container and selects(self._quota.scopes, _scopes(shape, workload))
        for name in self._quota.hard if checked else ():
            side, _, resource = _entry(name).partition(".")
            if _entry(name) in _MUST_BE_STATED and any(resource not in getattr(c, side) for c in workload.containers):
                yield f"ResourceQuota {self.key} needs {name} on every container"


def workload_of(workloads: Mapping[str, Workload], namespace: str, kind: str, name: str, owner: str | None) -> Workload:
    """Each part of a custom resource, such as its workers, has a record under its owner's name."""
    return workloads.get(f"{namespace}/{kind}/{owner}") or workloads.get(f"{namespace}/{kind}/{name}") or Workload()


def amounts(quantities: Mapping[str, str]) -> dict[str, int]:
    return {_entry(name): parse_amount(_resource(_entry(name)), text) for name, text in quantities.items()}


def times(charge: Charge, number: int) -> Charge:
    return Counter({entry: amount * number for entry, amount in charge.items()})


def _entry(name: str) -> str:
    bare_request = name in ("cpu", "memory", "ephemeral-storage") or name.startswith("hugepages-")
    return f"requests.{name}" if bare_request else _SYNONYMS.get(name, name)


def _resource(entry: str) -> str:
    return entry.partition(".")[2] if entry.startswith(("requests.", "limits.")) else entry


def _is_storage(entry: str) -> bool:
    return entry.endswith(("requests.storage", "persistentvolumeclaims"))


def _parsed(quantities: Mapping[str, str]) -> Counter[str]:
    return Counter({resource: parse_amount(resource, text) for resource, text in quantities.items()})


def _limits(workload: Workload) -> dict[str, int]:
    running: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in workload.containers:
        if container.init and not container.restarts:
            peak |= running + _parsed(container.limits)  # beside the sidecars that start before it
        else:
            running += _parsed(container.limits)
    limits, overhead = {**(running | peak), **_parsed(workload.pod_limits)}, _parsed(workload.overhead)
    return {resource: amount + overhead[resource] for resource, amount in limits.items() if amount}


def _scopes(shape: PodShape, workload: Workload) -> dict[str, str]:
    """The scopes that a pod is in, as labels."""
    requests = Counter(dict(shape.pod_level_requests or shape.requests)) - _parsed(workload.overhead)
    guaranteed = requests.keys() & {"cpu", "memory"}
    scopes = {
        "NotBestEffort" if guaranteed else "BestEffort": "",
        "Terminating" if workload.has_deadline else "NotTerminating": "",
    }
    if shape.priority_class:
        scopes["PriorityClass"] = shape.priority_class
    if any(term.namespaces or term.namespace_selector is not None for term in shape.affinity + shape.anti_affinity):
        scopes["CrossNamespacePodAffinity"] = ""
    return scopes
