"""Which node labels a platform or an agent sets, so that a user cannot."""

import re

AKS_MODE_LABEL = "kubernetes.azure.com/mode"
_PLATFORM = re.compile(
    r"([^/]+\.)?(kubernetes\.io|k8s\.io|gke\.io|google\.com|azure\.com|eks\.amazonaws\.com|vpc\.amazonaws\.com"
    r"|aws\.com|k8s\.aws|eksctl\.io|karpenter\.sh|nvidia\.com)/.*|agentpool|storageprofile|storagetier"
)
_SET_BY_USERS = re.compile(
    r"node-role\.kubernetes\.io/.*|(.*\.)?node-restriction\.kubernetes\.io/.*|cloud\.google\.com/compute-class"
)
_OWN = {
    "GKE node pool": re.compile(r"(cloud\.google\.com|([^/]+\.)?gke\.io)/.*"),
    "AKS node pool": re.compile(r"kubernetes\.azure\.com/.*|storageprofile|storagetier"),
}
# A description shows whether a pool has these, so their absence from its template is sure.
_DESCRIBED = re.compile(
    r"cloud\.google\.com/gke-(spot|preemptible|accelerator|gpu|gpu-sharing-strategy|max-shared-clients-per-gpu"
    r"|local-ssd|local-nvme-ssd|ephemeral-storage-local-ssd)|iam\.gke\.io/gke-metadata-server-enabled"
    r"|sandbox\.gke\.io/runtime|kubernetes\.azure\.com/(scalesetpriority|accelerator)"
)


def is_platform_label(key: str) -> bool:
    return bool(_PLATFORM.fullmatch(key)) and not _SET_BY_USERS.fullmatch(key)


def may_be_in_template(pool_kind: str, key: str) -> bool:
    """Whether a managed autoscaler, whose source is not published, may know this label of an empty pool."""
    is_own = pool_kind in _OWN and _OWN[pool_kind].fullmatch(key)
    return bool(is_own) and is_platform_label(key) and not _DESCRIBED.fullmatch(key)
