"""The platform's own command for a change to a node group or to a managed autoscaler. Nothing here is run."""

import json
import shlex
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from toolkit.common.text import printable
from toolkit.model.autoscaler.flags import split_nodes_flag
from toolkit.model.autoscaler.settings import FLAGS, Settings
from toolkit.model.cluster import Cluster, Hosting
from toolkit.model.nodes import NodeGroup
from toolkit.model.platform_labels import AKS_MODE_LABEL

_SIZE_ANNOTATION = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-{}-size"
_TKE_NAMES = {"scale_down_delay_after_add": "ScaleDownDelay"}


def comment(text: str) -> str:
    return "# " + printable(" ".join(text.split()))


def flag(name: str, value: object) -> str:
    return shlex.quote(f"--{name}={value}")


def _word(value: str | None, variable: str) -> str:
    """What the snapshot does not tell is left to a shell variable."""
    return shlex.quote(value) if value else f'"${variable}"'


def _cluster_id(cluster: Cluster) -> str:
    return _word(cluster.cloud.cluster_id if cluster.cloud else None, "CLUSTER_ID")


def where(cluster: Cluster, tool: str, name_option: str = "--cluster") -> str:
    """The options by which a tool finds the cluster."""
    hosting = cluster.hosting or Hosting(service="EKS")
    name = f"{name_option} {_word(hosting.name, 'CLUSTER')}"
    if tool == "az":
        return f"--resource-group {_word(hosting.project, 'RESOURCE_GROUP')} {name}"
    if tool == "gcloud":
        project = f" --project {shlex.quote(hosting.project)}" if hosting.project else ""
        return f"{name} --location {_word(hosting.location, 'LOCATION')}{project}"
    return name + _region(hosting)


def _region(hosting: Hosting) -> str:
    return f" --region {shlex.quote(hosting.location)}" if hosting.location else ""


def _pool_update(cluster: Cluster, group: NodeGroup) -> str | None:
    """The start of the command that updates a managed pool."""
    name = shlex.quote(group.pool.name if group.pool else "")
    return {
        "EKS managed node group": "aws eks update-nodegroup-config "
        f"{where(cluster, 'aws', '--cluster-name')} --nodegroup-name {name}",
        "GKE node pool": f"gcloud container node-pools update {name} {where(cluster, 'gcloud')}",
        "AKS node pool": f"az aks nodepool update {where(cluster, 'az', '--cluster-name')} --name {name}",
    }.get(group.pool.kind if group.pool else "")


def nodes_flag(value: str, group: NodeGroup, low: int | None, high: int | None) -> str | None:
    """A `--nodes` value with a new minimum or maximum. None if it is about another group."""
    old_low, old_high, name = split_nodes_flag(value)
    sizes = f"{old_low if low is None else low}:{old_high if high is None else high}"
    return f"{sizes}:{value.split(':', 2)[2]}" if name in (group.id, group.name) else None


def least_size(cluster: Cluster, group: NodeGroup) -> int:
    """The lowest minimum that the platform supports. AKS's manual asks for two nodes in a System pool."""
    nodes = [node for node in cluster.nodes if node.group == group.id]
    nodes += [group.template.node] if group.template else []
    return 2 if any(node.labels.get(AKS_MODE_LABEL, "").lower() == "system" for node in nodes) else 0


def set_limits(
    cluster: Cluster, settings: Settings, group: NodeGroup, *, low: int | None = None, high: int | None = None
) -> str:
    """For a pool that is not autoscaled, it turns autoscaling on too."""
    for given in settings.nodes:
        if changed := nodes_flag(given, group, low, high):
            return flag("nodes", changed)
    low = low if group.autoscaled or low is not None else group.target_size
    sizes = {side: size for side, size in (("min", low), ("max", high)) if size is not None}
    return _pool_limits(cluster, group, sizes) or _group_limits(cluster, settings, group, sizes)


def _options(form: str, sizes: Mapping[str, int], separator: str = " ") -> str:
    return separator.join(form.format(side, size) for side, size in sizes.items())


def _pool_limits(cluster: Cluster, group: NodeGroup, sizes: Mapping[str, int]) -> str | None:
    if not (pool := group.pool):
        return None
    update, both = _pool_update(cluster, group), {"min": group.min_size, "max": group.max_size, **sizes}
    namespace, _, name = pool.name.rpartition("/")
    match pool.kind:
        case "EKS managed node group":
            return f"{update} --scaling-config {_options('{}Size={}', sizes, ',')}"
        case "eksctl node group":
            named = f"{where(cluster, 'eksctl')} --name {shlex.quote(pool.name)}"
            return f"eksctl scale nodegroup {named} {_options('--nodes-{} {}', sizes)}"
        case "GKE node pool" if pool.total_limits:
            others = [each for each in cluster.groups if each.pool == pool and each.id != group.id]
            totals = {side: size + sum(getattr(g, f"{side}_size") for g in others) for side, size in both.items()}
            return f"{update} --enable-autoscaling {_options('--total-{}-nodes {}', totals)}"
        case "GKE node pool":
            return f"{update} --enable-autoscaling {_options('--{}-nodes {}', both)}  # in each of its zones"
        case "AKS node pool":
            verb = "update" if group.autoscaled else "enable"
            return f"{update} --{verb}-cluster-autoscaler {_options('--{}-count {}', both)}"
        case "OpenShift MachineSet":
            return comment(f"In the MachineAutoscaler of {pool.name}, set {_options('{}Replicas: {}', sizes, ', ')}")
        case "MachineDeployment" | "MachinePool" | "MachineSet":
            target = shlex.join(["-n", namespace, "annotate", "--overwrite", f"{pool.kind.lower()}/{name}"])
            return f"kubectl {target} {_options(_SIZE_ANNOTATION + '={}', sizes)}"
    return None


def _group_limits(cluster: Cluster, settings: Settings, group: NodeGroup, sizes: Mapping[str, int]) -> str:
    cloud, platform, name = cluster.cloud, settings.cloud_provider or cluster.platform, shlex.quote(group.id)
    if platform == "digitalocean":
        enable = "" if group.autoscaled else " --auto-scale"
        limits = _options("--{}-nodes {}", sizes)
        return f"doctl kubernetes cluster node-pool update {_cluster_id(cluster)} {name}{enable} {limits}"
    if platform == "scaleway":
        region = f" {shlex.quote(f'region={cloud.region}')}" if cloud and cloud.region else ""
        enable = "" if group.autoscaled else " autoscaling=true"
        return f"scw k8s pool update {name}{enable} {_options('{}-size={}', sizes)}{region}"
    if cloud and group.autoscaled:
        provider = f"tk.provider({cloud.provider!r}, cluster_id={cloud.cluster_id!r}, region={cloud.region!r})"
        return f"{provider}.set_limits({group.id!r}, {_options('{}_size={}', sizes, ', ')})"
    if platform == "aws" and group.autoscaled and not group.id_assumed:
        limits = _options("--{}-size {}", sizes)
        return f"aws autoscaling update-auto-scaling-group --auto-scaling-group-name {name} {limits}"
    bounds = flag("nodes", f"{sizes.get('min', group.min_size)}:{sizes.get('max', group.max_size)}:{group.id}")
    return f"{bounds}  # or the pool's limits in the cloud" if platform else bounds


def resume(cluster: Cluster, group: NodeGroup) -> str:
    """For a pool that is `paused`."""
    if group.pool and group.pool.kind == "AKS node pool":
        name = shlex.quote(group.pool.name)
        return f"az aks nodepool start {where(cluster, 'az', '--cluster-name')} --nodepool-name {name}"
    region = _region(cluster.hosting) if cluster.hosting else ""
    name = shlex.quote(group.id)
    return f"aws autoscaling resume-processes --auto-scaling-group-name {name} --scaling-processes Launch{region}"


def add_label(cluster: Cluster, group: NodeGroup, own: Mapping[str, str], key: str, value: str) -> str | None:
    """For a managed pool. `own` are the labels that users gave it, which GKE and AKS replace as a whole."""
    if not (update := _pool_update(cluster, group)):
        return None
    if update.startswith("aws"):
        return f"{update} --labels {shlex.quote(json.dumps({'addOrUpdateLabels': {key: value}}))}"
    labels = [f"{name}={text}" for name, text in {**own, key: value}.items()]
    if update.startswith("gcloud"):
        return f"{update} --node-labels {shlex.quote(','.join(labels))}  # replaces the pool's labels"
    return f"{update} --labels {shlex.join(labels)}  # replaces the pool's labels"


def set_settings(cluster: Cluster, title: str, values: Mapping[str, Any]) -> str:
    """For the managed autoscaler with this title. `values` are by the names of `Settings`."""
    texts = {FLAGS[name].flag: FLAGS[name].kind.write(value)[0] for name, value in values.items()}
    region = cluster.cloud.region if cluster.cloud else ""
    if title == "AKS":
        # The profile takes each of these times in one unit only.
        for name, value in values.items():
            if isinstance(value, timedelta):
                unit = "s" if name in ("scan_interval", "new_pod_scale_up_delay") or value.seconds % 60 else "m"
                texts[FLAGS[name].flag] = f"{int(value.total_seconds()) // (60 if unit == 'm' else 1)}{unit}"
        profile = shlex.join(f"{name}={text}" for name, text in texts.items())
        return f"az aks update {where(cluster, 'az', '--name')} --cluster-autoscaler-profile {profile}"
    if title == "DOKS":
        flags = " ".join(flag("expanders" if name == "expander" else name, text) for name, text in texts.items())
        return f"doctl kubernetes cluster update {_cluster_id(cluster)} {flags}"
    if title == "Kapsule":
        texts |= {"expander": texts["expander"].replace("-", "_")} if "expander" in texts else {}
        words = [f"region={region}"] if region else []
        words += [f"autoscaler-config.{name}={text}" for name, text in texts.items()]
        return f"scw k8s cluster update {_cluster_id(cluster)} {shlex.join(words)}"
    option = {_TKE_NAMES.get(name, name.title().replace("_", "")): _for_tke(name, v) for name, v in values.items()}
    words = [*(("--region", region) if region else ()), "--ClusterAsGroupOption", json.dumps(option)]
    return f"tccli tke ModifyClusterAsGroupOptionAttribute --ClusterId {_cluster_id(cluster)} {shlex.join(words)}"


def _for_tke(name: str, value: Any) -> Any:
    """It takes whole minutes and whole percentages."""
    if isinstance(value, timedelta):
        return round(value.total_seconds() / 60)
    return round(value * (100 if name.endswith("threshold") else 1)) if isinstance(value, float) else value
