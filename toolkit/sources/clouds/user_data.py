"""The kubelet's settings in an instance's user data. Nothing else is kept: it may hold secrets."""

import base64
import email
import re
import tomllib
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from toolkit.common.text import listed
from toolkit.errors import InputError
from toolkit.model.selectors import Taint
from toolkit.sources.clouds.aws_wire import NodeTaint
from toolkit.sources.clouds.described import Scalar, pairs, taint_of, taints_in, texts
from toolkit.sources.files.yaml_text import parse_yaml
from toolkit.sources.kube import raw
from toolkit.sources.machines.reservation import Reservation

_MOST_BYTES = 2**20
# The kubelet's flags, as a bootstrap script or a NodeConfig has them, and eksctl's variables.
_VALUE = r"\\?[\"']?([^\s\"'\\]+)"
_LABELS = re.compile(rf"(?:--node-labels[= ]|NODE_LABELS=){_VALUE}")
_TAINTS = re.compile(rf"(?:--register-with-taints[= ]|NODE_TAINTS=){_VALUE}")
_MAX_PODS = re.compile(r"(?:--max-pods[= ]|maxPods\"?: *|max-pods\"? *= *)(\d{1,4})\b")
_AT_BOOT = re.compile(r"[$`(]")
_BOOTSTRAP = re.compile(r"/etc/eks/bootstrap\.sh|node\.eks\.aws/|\[settings\.kubernetes")
_BY_OTHER_MEANS = re.compile(r"(?i)(extra[-_]?args|flags)[^\n]*[$`]|kubectl\b[^\n]*\blabel")
_REGISTERS = re.compile(r"registerWithTaints(?!\W*\[\])")
_RESERVES = re.compile(r"(?i)(kube|system)[-_]?reserved(?![-_]?cgroup)")


class KubeletConfig(raw.Wire):
    """As a NodeConfig and eksctl take it."""

    register_with_taints: tuple[NodeTaint, ...] = ()
    max_pods: raw.Count | None = None
    kube_reserved: dict[str, Scalar] | None = None
    system_reserved: dict[str, Scalar] | None = None
    eviction_hard: dict[str, Scalar] | None = None


class Kubelet(NamedTuple):
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    max_pods: int | None
    reservation: Reservation
    shows_all_labels: bool
    """It starts the kubelet in a way that we know, and works out no label at boot."""
    unread: tuple[str, ...]
    """What it sets in a way that we do not read, such as from a variable or by editing a file."""

    @property
    def notes(self) -> tuple[str, ...]:
        text = f"its user data sets the kubelet's {listed(self.unread)} in a way that we do not read"
        return (f"{text}, so a pod may not fit the real node.",) if self.unread else ()


def read_user_data(encoded: str | None) -> Kubelet:
    data = b""
    with suppress(ValueError, zlib.error):
        data = base64.b64decode(encoded or "")
        if data.startswith(b"\x1f\x8b"):
            data = zlib.decompressobj(31).decompress(data, _MOST_BYTES)
    parts = [data]
    with suppress(RecursionError):
        if (message := email.message_from_bytes(data.lstrip())).is_multipart():
            parts = [body for part in message.walk() if isinstance(body := part.get_payload(decode=True), bytes)]
    scripts = [part.decode(errors="replace") for part in parts]
    return read_kubelet("\n".join(scripts), *(config for script in scripts for config in node_configs(script)))


def read_kubelet(script: str, *configs: KubeletConfig) -> Kubelet:
    """Flags win over configuration files, as they do for the kubelet."""
    text, toml = re.sub(r"(?m)^[ \t]*#.*", "", script), _bottlerocket(script)
    written = _LABELS.findall(text)
    labels = pairs(",".join(written)) | _table(toml, "node-labels")
    flagged = ",".join(_TAINTS.findall(text)).split(",")
    taints = [each for each in flagged if not _AT_BOOT.search(each)]
    # eksctl's script takes its taints from that variable.
    hides_taints = taints != flagged and "NODE_TAINTS=" not in text
    for key, values in _mapping(toml.get("node-taints")).items():
        taints += [f"{key}={value}" for value in (values if isinstance(values, list) else [values])]
    registered = [taint_of(each.key, each.value, each.effect) for c in configs for each in c.register_with_taints]

    def reserved(flag: str) -> dict[str, str]:
        given = {key: value for c in configs for key, value in texts(getattr(c, flag.replace("-", "_"))).items()}
        flags = ",".join(re.findall(rf"--{flag}[= ]{_VALUE}", text)).replace("<", "=")
        return given | _table(toml, flag) | pairs(flags)

    kube, system = reserved("kube-reserved"), reserved("system-reserved")
    reservation = Reservation(kube, system, reserved("eviction-hard").get("memory.available", ""))
    unread = {
        "taints": hides_taints or (_REGISTERS.search(text) and not registered),
        "reservation": not reservation.is_readable or (_RESERVES.search(text) and not (kube or system)),
    }
    limits = [*(each.max_pods for each in configs if each.max_pods), *map(int, _MAX_PODS.findall(text))]
    at_boot = _AT_BOOT.search("".join(written)) or _BY_OTHER_MEANS.search(text)
    return Kubelet(
        {key: value for key, value in labels.items() if not _AT_BOOT.search(key + value)},
        (*taints_in(taints), *registered),
        limits[-1] if limits else None,
        reservation if reservation.is_readable else Reservation(),
        bool(written or _BOOTSTRAP.search(text)) and not at_boot,
        tuple(name for name, is_unread in unread.items() if is_unread),
    )


def node_configs(text: str) -> Iterator[KubeletConfig]:
    """A script may write its NodeConfig to a file, so the document need not be a part of its own."""
    for document in re.split(r"(?m)^(?:---.*|.*<<-? ?['\"]?\w+.*|[A-Z_]+)\r?$", text):
        if "NodeConfig" in document:
            with suppress(InputError, msgspec.ValidationError):
                for content in parse_yaml(document):
                    kubelet = _mapping(_mapping(_mapping(content).get("spec")).get("kubelet"))
                    yield msgspec.convert(kubelet.get("config") or {}, KubeletConfig, strict=False)


def _bottlerocket(text: str) -> Mapping[str, Any]:
    with suppress(tomllib.TOMLDecodeError, RecursionError):
        return _mapping(_mapping(tomllib.loads(text).get("settings")).get("kubernetes"))
    return {}


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _table(settings: Mapping[str, Any], name: str) -> dict[str, str]:
    return texts(_mapping(settings.get(name)))
