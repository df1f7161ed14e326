"""Where a workbench's cluster came from, so that it can be read again and written as Python."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from providers.base import Provider
from toolkit.api.connect import connect
from toolkit.api.demos import DEMOS, demo, is_demo
from toolkit.api.load import load
from toolkit.common.text import listed
from toolkit.progress import Progress
from toolkit.snapshot import Snapshot
from toolkit.sources.build import Built, rebuild
from toolkit.sources.files.download import is_url, shown
from toolkit.sources.files.inputs import Content
from toolkit.sources.live.api import Connection
from toolkit.sources.machines.catalog_file import CatalogRequest
from toolkit.sources.node_groups.file import GroupFile, read_group_file


@dataclass(frozen=True, kw_only=True, eq=False)
class Origin:
    """One of `demo`, `files`, `connection` and `given` is set."""

    demo: str | None = None
    files: tuple[Path | Content, ...] = ()
    connection: Connection | None = None
    given: Snapshot | None = None
    node_groups: Content | Path | GroupFile | None = None
    provider: Provider | str | Literal[False] | None = None
    """False, and node groups other than an upload, come from the notebook's call of `connect`."""
    own_kubeconfig: bool = False
    catalog: CatalogRequest | None = None

    @staticmethod
    def of(snapshot: Snapshot) -> "Origin":
        unchanged = is_demo(snapshot) and not snapshot.edits
        name = next((name for name in DEMOS if unchanged and demo(name) is snapshot), None)
        return Origin(demo=name) if name else Origin(given=snapshot)

    @property
    def title(self) -> str:
        if self.demo:
            return f"{DEMOS[self.demo]} (demo)"
        if self.files:
            return listed((file.name or str(file) for file in self.files), 3)
        if live := self.connection or (self.given and self.given.connection):
            return f"Live: {live.context or 'the cluster that this runs in'}"
        return "The snapshot from your notebook"

    def again(self) -> "Origin | None":
        """What to read for a newer state of the same cluster, if there can be one."""
        if self.given and self.given.connection and (asked := self.given.connected_with):
            return Origin(
                connection=self.given.connection,
                node_groups=self.node_groups or asked["node_groups"],
                provider=self.provider or self.given.provider or asked["provider"],
                own_kubeconfig=asked["kubeconfig"] is not None,
                catalog=self.catalog or asked["catalog"],
            )
        return self if self.connection or any(isinstance(file, Path) for file in self.files) else None

    def lost_by_reading_again(self) -> list[str]:
        """What the notebook's snapshot has, and a new reading of its cluster will not."""
        if self.given is None:
            return []
        lost = [f"The new reading lacks the notebook's “{edit}”." for edit in self.given.edits]
        if self.node_groups and (self.given.connected_with or {}).get("node_groups"):
            lost.append("The node-group file that you added has taken the place of the notebook's.")
        return lost

    def read(self, progress: Progress) -> Snapshot:
        groups, options = self.node_groups, dict[str, Any](progress=progress)
        if self.catalog:
            options |= {"catalog": self.catalog.given, "discount": self.catalog.discount}
        if live := self.connection:
            return connect(
                live.context, kubeconfig=live.kubeconfig, node_groups=groups, provider=self.provider, **options
            )
        assert not isinstance(groups, GroupFile)
        cloud = self.provider or None
        if self.files:
            return load(*self.files, node_groups=groups, provider=cloud, **options)
        old = self.given or demo(self.demo or "")
        if groups is None and cloud is None and self.catalog is None:
            return old
        file = GroupFile() if groups is None else read_group_file(groups)
        asked = old.connected_with
        built = rebuild(Built(old.cluster, old.settings, old.warnings), file, cloud, None, self.catalog)
        return dataclasses.replace(
            old,
            cluster=built.cluster,
            settings=built.settings,
            warnings=built.warnings,
            provider=built.provider or old.provider,
            connected_with=asked and {**asked, "node_groups": file if groups else asked["node_groups"]},
        )

    def python(self, demand: str | Content | None = None) -> list[str]:
        """Lines that leave the cluster in `snapshot`. An uploaded `demand` is named with the other uploads."""
        groups, lines, options = self.node_groups, [], []
        prices = self.catalog.given if self.catalog else None
        if uploads := [each.name for each in (*self.files, groups, prices, demand) if isinstance(each, Content)]:
            lines.append(f"# Uploads are not kept on disk. First put {listed(map(repr, uploads))} beside the notebook.")
        if isinstance(groups, GroupFile):
            lines.append("# First set node_groups to what you gave tk.connect.")
            options.append("node_groups=node_groups")
        elif groups:
            options.append(f"node_groups={_written(groups)}")
        if (cloud := self.provider) is not None:
            options.append(f"provider={cloud.name if isinstance(cloud, Provider) else cloud!r}")
        if self.catalog:
            named = shown(prices) if isinstance(prices, str) and is_url(prices) else getattr(prices, "name", prices)
            options.append(f"catalog={named!r}" if isinstance(named, str) else "catalog=catalog")
            options += [f"discount={self.catalog.discount!r}"] * bool(self.catalog.discount)
        if self.files:
            return [*lines, f"snapshot = tk.load({', '.join([*map(_written, self.files), *options])})"]
        if live := self.connection:
            options += [f"kubeconfig={live.kubeconfig!r}"] * self.own_kubeconfig
            return [*lines, f"snapshot = tk.connect({', '.join([repr(live.context), *options])})"]
        given = "# First set snapshot to the one that you gave the workbench."
        lines.append(f"snapshot = tk.demo({self.demo!r})" if self.demo else given)
        if options:
            lines += ["snapshot.save('read.snapshot')", f"snapshot = tk.load('read.snapshot', {', '.join(options)})"]
        return lines


class Reading(NamedTuple):
    origin: Origin
    snapshot: Snapshot
    is_same_cluster: bool
    """The user's changes carry over to it."""
    manifest: str = ""
    """The text of uploaded manifests, which becomes the extra manifest."""


def _written(file: Path | Content) -> str:
    return repr(file.name if isinstance(file, Content) else str(file))
