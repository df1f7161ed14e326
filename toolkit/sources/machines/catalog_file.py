"""Reads a machine catalogue: a plain table of prices, or the public one of skypilot-org/skypilot-catalog."""

import dataclasses
import os
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import platformdirs
import polars as pl
from msgspec.structs import replace

from toolkit.common.duration import DAY
from toolkit.errors import InputError
from toolkit.model.catalog import Catalog, Machine, gpu_key
from toolkit.model.cluster import Cluster
from toolkit.model.nodes import PriceSource
from toolkit.sources.files.download import MAX_BYTES, download, is_url, shown
from toolkit.sources.files.errors import reading
from toolkit.sources.files.inputs import Content, File, is_path, read_files
from toolkit.sources.files.saved import write_atomically
from toolkit.sources.files.tables import numbered, read_table
from toolkit.sources.machines.catalog_cells import header_key
from toolkit.sources.machines.catalog_rows import NAME_COLUMNS, catalog_rows

CatalogInput = str | os.PathLike[str] | pl.DataFrame | bytes | Content | IO[Any]
PUBLIC = "public"
PUBLIC_URL = "https://raw.githubusercontent.com/skypilot-org/skypilot-catalog/master/catalogs/v8/{}/vms.csv"
_PUBLIC_CLOUDS = {"aws": "aws", "gce": "gcp", "azure": "azure"}
_FRESH_SECONDS = 7 * DAY


@dataclass(frozen=True)
class CatalogRequest:
    """It is read once the cluster's cloud and region are known."""

    given: CatalogInput
    discount: float = 0.0


def catalog_request(given: CatalogInput | None, discount: float) -> CatalogRequest | None:
    if isinstance(discount, bool) or not 0 <= discount < 1:
        raise InputError(f"The discount is a share from 0 to below 1, such as 0.2 for 20%, not {discount!r}.")
    if given is None and discount:
        raise InputError("A discount applies to a catalogue's prices. Give a catalogue too.")
    return None if given is None else CatalogRequest(given, float(discount))


def public_cloud(cluster: Cluster) -> str | None:
    """The public catalogue's name for the cluster's cloud, if it has one."""
    schemes = (node.provider_id.partition(":")[0] for node in cluster.nodes)
    return next((_PUBLIC_CLOUDS[each] for each in (cluster.platform, *schemes) if each in _PUBLIC_CLOUDS), None)


def with_catalog(cluster: Cluster, request: CatalogRequest, currency: str | None, warnings: list[str]) -> Cluster:
    """Prices that an earlier catalogue gave are dropped. `currency` is the node-group file's."""
    name, seconds, data = _content(request.given, cluster, warnings)
    with reading(name):
        if isinstance(data, pl.DataFrame):
            table, noun = numbered(data, header_key), "row"
        else:
            table, noun = read_table(data, NAME_COLUMNS, header_key), "line"
        rows, own_currency = catalog_rows(table, noun, cluster, lambda text: warnings.append(f"{name} {text}"))
        currency = currency or cluster.currency
        if currency and own_currency and currency.upper() != own_currency:
            raise InputError(f"its prices are in {own_currency}, and the cluster's other prices are in {currency}.")
    date = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d}" if seconds else ""
    source, old = PriceSource(name=name, date=date, discount=request.discount), cluster.catalog
    rows = rows.with_columns(pl.col("price") * (1 - request.discount))
    machines = dict(old.without_prices().machines)
    for machine in _machines(rows.drop_nulls("name"), "name"):
        sized = machines.get(machine.name.lower(), machine)
        prices = {"price_per_hour": machine.price_per_hour, "spot_price_per_hour": machine.spot_price_per_hour}
        machines[machine.name.lower()] = replace(sized if sized.max_pods else machine, **prices)
    single = rows.filter(pl.col("name").is_null(), pl.col("gpu_name").is_not_null(), count=1)
    gpus = {gpu_key(each.name): each for each in _machines(single, "gpu_name")}
    groups = [
        replace(group, price_per_hour=None, price_source=None)
        if old.source and group.price_source and group.price_source.name == old.source.name
        else group
        for group in cluster.groups
    ]
    return dataclasses.replace(
        cluster,
        groups=tuple(groups),
        catalog=Catalog(machines=machines, gpus=gpus, source=source, typed=old.typed),
        currency=currency or own_currency or ("USD" if public_cloud(cluster) else None),
    )


def _content(given: CatalogInput, cluster: Cluster, warnings: list[str]) -> tuple[str, float, File | pl.DataFrame]:
    """Its name, its time, and itself."""
    if isinstance(given, pl.DataFrame):
        return "the given frame", 0, given
    if isinstance(given, str) and given == PUBLIC:
        path = _public_file(cluster, warnings)
        return "skypilot-org/skypilot-catalog", path.stat().st_mtime, File(str(path), path.read_bytes())
    if isinstance(given, str) and is_url(given):
        return shown(given), time.time(), next(read_files([download(given)], [], limit=MAX_BYTES))
    files = list(read_files([given], [], limit=MAX_BYTES))
    if len(files) != 1 or files[0].in_folder:
        raise InputError("The catalogue must be one file, not a folder.")
    on_disk = is_path(given) and Path(files[0].name).is_file()
    return Path(files[0].name).name, Path(files[0].name).stat().st_mtime if on_disk else 0, files[0]


def _public_file(cluster: Cluster, warnings: list[str]) -> Path:
    if not (cloud := public_cloud(cluster)):
        raise InputError("The public catalogue is for AWS, GCP and Azure. Give a table of machine_type and price.")
    path = platformdirs.user_cache_path("scaleup-toolkit", ensure_exists=True) / f"{cloud}-vms.csv"
    if not path.exists() or time.time() - path.stat().st_mtime > _FRESH_SECONDS:
        try:
            data = download(PUBLIC_URL.format(cloud))
            with reading("the public catalogue"):
                read_table(File("", data), NAME_COLUMNS)
            write_atomically(path, data)
        except InputError as error:
            if not path.exists():
                raise
            warnings.append(f"{error} An older copy of the catalogue is used.")
    return path


def _machines(rows: pl.DataFrame, key: str) -> list[Machine]:
    """A price that differs between zones is their mean."""
    sizes, prices = (
        pl.col("cpu", "memory", "gpus", "arch").drop_nulls().first(),
        pl.col("price", "spot").mean().round(6),
    )
    return [
        Machine(
            name=name,
            cpu_milli=round((cpu or 0) * 1000),
            memory_bytes=round(memory or 0),
            gpus=int(-(-(gpus or 0) // 1)),
            arch="" if not arch else "arm64" if re.match("(?i)arm|aarch", arch) else "amd64",
            price_per_hour=price,
            spot_price_per_hour=spot,
        )
        for _, name, cpu, memory, gpus, arch, price, spot in rows.group_by(
            same=pl.col(key).str.to_lowercase(), maintain_order=True
        )
        .agg(pl.col(key).first(), sizes, prices)
        .rows()
    ]
