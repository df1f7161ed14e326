"""The kinds that make no pods. Any other kind may."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

_CORE_KINDS = set(
    """Service ServiceAccount ConfigMap Secret Endpoints Event Node PodTemplate ControllerRevision PodDisruptionBudget
    Ingress NetworkPolicy PodSecurityPolicy""".split()
)
_CUSTOM_KINDS = set(
    """ServiceMonitor PodMonitor PrometheusRule Probe AlertmanagerConfig ScrapeConfig VMServiceScrape VMPodScrape VMRule
    GrafanaDashboard GrafanaDatasource GrafanaFolder DatadogMetric DatadogMonitor TriggerAuthentication
    ClusterTriggerAuthentication AnalysisTemplate ClusterAnalysisTemplate WorkflowTemplate ClusterWorkflowTemplate
    AppProject KafkaTopic KafkaUser TrainingRuntime ClusterTrainingRuntime ServingRuntime ClusterServingRuntime
    Instrumentation AzureIdentity AzureIdentityBinding NetworkAttachmentDefinition""".split()
)
# With their subgroups. Others put kinds with pods under k8s.io too, so Kubernetes' own groups are named one by one.
_OWN_GROUPS = """admissionregistration apiextensions apiregistration apiserver app authorization autoscaling
    certificates coordination discovery events externaldns networking node resource scheduling storage"""
_OTHER_GROUPS = """networking.istio.io security.istio.io telemetry.istio.io cert-manager.io external-secrets.io
    bitnami.com traefik.io traefik.containo.us cilium.io projectcalico.org linkerd.io kyverno.io gatekeeper.sh
    konghq.com projectcontour.io route.openshift.io security.openshift.io image.openshift.io networking.gke.io
    cloud.google.com monitoring.googleapis.com azmonitoring.coreos.com k8s.aws secrets-store.csi.x-k8s.io
    secrets.hashicorp.com kueue.x-k8s.io gateway.envoyproxy.io kustomize.config.k8s.io source.toolkit.fluxcd.io"""
_GROUPS = (*(f".{each}.k8s.io" for each in _OWN_GROUPS.split()), *(f".{each}" for each in _OTHER_GROUPS.split()))
# The exceptions in those groups, as `Kind.group`.
_WITH_PODS = re.compile(
    r"JobRun\.emrcontainers\.|Addon\.eks\.|EnvoyProxy\.|ContourDeployment\.|\w+\.(gateway-)?operator\."
)
# A cloud's load balancer or a shared proxy serves these, named by their class or by its controller.
_GATEWAYS_WITHOUT_PODS = re.compile(
    r"^gke-|gke\.io/|^amazon-vpc-lattice$|k8s\.aws/|^(aws-)?[an]lb$|^azure-alb|alb\.networking\.azure\.io/"
    r"|^(io\.)?cilium\b|^traefik\b|^kong$|kic-gateway|^istio-remote$|unmanaged-gateway"
)


def is_built_in(group: str) -> bool:
    return "." not in group or group.removesuffix(".k8s.io") in _OWN_GROUPS.split()


def gateway_controllers(objects: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """By GatewayClass."""
    classes = (each for each in objects if each.get("kind", "GatewayClass") == "GatewayClass")
    return {
        str(metadata.get("name")): str(spec.get("controllerName"))
        for each in classes
        if isinstance(metadata := each.get("metadata"), dict) and isinstance(spec := each.get("spec"), dict)
    }


def makes_no_pods(group: str, content: Mapping[str, Any], gateways: Mapping[str, str]) -> bool:
    kind, spec = content["kind"], content.get("spec")
    if (group, kind) == ("gateway.networking.k8s.io", "Gateway") and isinstance(spec, dict):
        name = str(spec.get("gatewayClassName"))
        return bool(_GATEWAYS_WITHOUT_PODS.search(gateways.get(name, name)))
    if _WITH_PODS.match(f"{kind}.{group}") and f".{group}".endswith(_GROUPS):
        return False
    return kind in (_CUSTOM_KINDS if "." in group else _CORE_KINDS) or f".{group}".endswith(_GROUPS)
