"""From a catalogue's table to its prices for this cluster: shared Linux machines in its region, by the hour."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from toolkit.common.text import listed
from toolkit.errors import InputError
from toolkit.model.cluster import Cluster
from toolkit.model.quantity import GIB
from toolkit.model.selectors import OS, REGION, well_known
from toolkit.sources.files.tables import ROW, column_key, converted
from toolkit.sources.machines import catalog_cells as cells

NAME_COLUMNS = ("instancetype", "machinetype", "vmsize", "apiname", "armskuname", "instancename", "type", "name")
_COLUMNS = {
    "cpu": "v?cpus?|cores|v?cpucount",
    "memory": f"(instance)?(memory|mem|ram)(in)?({'|'.join(cells.MEMORY_UNITS)})?|gib",
    "gpus": "acceleratorcount|gpus?|gpucount",
    "gpu_name": "acceleratorname",
    "arch": "arch|architecture",
    "region_code": "region(code|id)|armregionname",
    "region": "region(name)?|location",
    "zone": "(availability)?zone|az",
    "currency": "currency(code)?",
    "unit": "(price|pricing|billing)?(unit|period)|unitofmeasure|per",
}
# A column that has a value of the first kind tells offers apart. Only the rows of the second kind apply.
_OFFERS = (
    ("linux(unix)?|windows|rhel|suse", "linux(unix)?(amazonvpc)?|amazonlinux.*|ubuntu"),
    ("dedicated", "shared|default"),
    ("ondemand|spot|preemptible|reserved|reservation", "ondemand|regular|normal|standard|consumption|spot|preemptible"),
)
_YES, _NO = ("1", "true", "yes", "y"), ("0", "false", "no", "n")
_NOT_A_MACHINE = r"(?i)^(```|~~~|:?---|(grand |sub)?totals?\b|(sum|average)\b)"
_NOT_NVIDIA = "(?i)inferentia|trainium|gaudi|radeon|^mi\\d|tpu|virtex|fpga"
# No machine has this many GiB for each core, and all have this many MiB.
_MOST_GIB_A_CORE = 128


def catalog_rows(
    table: pl.DataFrame, noun: str, cluster: Cluster, warn: Callable[[str], None]
) -> tuple[pl.DataFrame, str | None]:
    """And the currency, if the table shows it. `noun` is what an error calls a row."""
    table = pl.DataFrame([table[ROW], *(_text(table, name, noun) for name in table.columns if name != ROW)])
    names = _columns(table, cluster)
    unread = [name for name in table.columns if name not in names.values() and not name.startswith("~")]
    others = f" These columns were not read: {listed(unread, 12)}." if unread else ""
    if "name" not in names or not names.keys() & {"price", "spot", "cpu"}:
        raise InputError(
            f"a catalogue has the columns machine_type and price; or those of the public catalogue.{others}"
        )
    if "price" not in names and unread:
        warn(f"has no column of on-demand prices that we know. Name it price.{others}")
    is_stray = pl.col(names["name"]).str.contains(_NOT_A_MACHINE).fill_null(False)
    if strays := [f"{noun} {row} ({text[:20]})" for row, text in table.filter(is_stray)[ROW, names["name"]].rows()]:
        warn(f"has rows that are not machine types, which are left out: {listed(strays)}.")
    if (table := table.filter(~is_stray)).is_empty():
        raise InputError("the catalogue has no rows.")
    table, is_spot = _offers_that_apply(table, unread)
    rows, currency = _read(table, names, noun)
    if "price" in names:
        rows = rows.with_columns(
            price=pl.when(~is_spot).then("price"), spot=pl.coalesce(pl.when(is_spot).then("price"), "spot")
        )
    rows = _in_region(rows, cluster)
    # The public catalogue is known to hold nothing but comparable prices.
    if "gpu_name" not in names:
        _check_one_price(rows, table.select(ROW, *unread), noun)
    if any(node.labels.get(OS) == "windows" for node in cluster.nodes):
        warn("gives one price for each machine type, so the price of a Windows node may lack its licence.")
    return rows, currency


def _text(table: pl.DataFrame, name: str, noun: str) -> pl.Series:
    """A column of lists or structs is never one that we read."""
    return converted(table.drop(name) if table[name].dtype.is_nested() else table, name, str, pl.String, noun)


def _columns(table: pl.DataFrame, cluster: Cluster) -> dict[str, str]:
    """The table's column for each thing that we read."""
    found = {key: name for key, known in _COLUMNS.items() for name in table.columns[::-1] if re.fullmatch(known, name)}
    if code := found.pop("region_code", None):
        found["region"] = code
    if candidates := [name for name in NAME_COLUMNS if name in table.columns]:
        in_use = list({(node.machine_type or "").lower() for node in cluster.nodes})
        found["name"] = max(candidates, key=lambda name: table[name].str.to_lowercase().is_in(in_use).any())
    units = {name: unit for name in table.columns if name not in found.values() and (unit := cells.price_header(name))}
    # An hourly price is the most exact, and an average spot price the most likely.
    for name in sorted(units, key=lambda name: (units[name].hours not in (None, 1), "minimum" in name)):
        if not _is_spot_switch(table, name):
            found.setdefault("spot" if units[name].is_spot else "price", name)
    return found


def _is_spot_switch(table: pl.DataFrame, name: str) -> bool:
    is_named = re.fullmatch("(is|use)?(spot|preemptible)(instance)?", name)
    return bool(is_named) and table[name].str.to_lowercase().is_in([*_YES, *_NO]).all()


def _offers_that_apply(table: pl.DataFrame, unread: list[str]) -> tuple[pl.DataFrame, pl.Expr]:
    """And which of those rows have a spot price as their price."""
    keep, spot = pl.Series([True] * table.height), pl.Series([False] * table.height)
    for name in unread:
        values = converted(table, name, column_key, pl.String)
        for tells, applies in _OFFERS:
            if values.str.contains(f"^({tells})$").any():
                keep &= values.str.contains(f"^({applies})$").fill_null(True)
        if not keep.any():
            raise InputError(f"by its column {name}, no row is for a shared Linux machine, on demand or spot.")
        spot |= values.is_in(_YES if _is_spot_switch(table, name) else ("spot", "preemptible")).fill_null(False)
    return table.filter(keep), pl.lit(spot.filter(keep))


def _read(table: pl.DataFrame, names: dict[str, str], noun: str) -> tuple[pl.DataFrame, str | None]:
    def column(key: str, read: Callable[[str], Any] = str, dtype: Any = pl.String) -> pl.Series:
        return converted(table, names.get(key, "~none"), read, dtype, noun).alias(key)

    currencies = {"USD" if "gpu_name" in names else None, *column("currency", str.upper)}
    currencies |= set(column("unit", lambda text: cells.read_unit(text).currency))

    def price(key: str) -> pl.Series:
        header = cells.price_header(names.get(key, "")) or cells.PriceUnit()
        currencies.update({header.currency, *column(key, lambda text: cells.read_price(text)[1].currency)})
        own = column(key, lambda text: cells.read_price(text)[1].hours, pl.Float64)
        by_row = column("unit", lambda text: cells.read_unit(text).hours, pl.Float64)
        hours = own.fill_null(header.hours or by_row).fill_null(1)
        return column(key, lambda text: cells.read_price(text)[0], pl.Float64) / hours

    cpu, gpus = (column(key, cells.read_count, pl.Float64) for key in ("cpu", "gpus"))
    unit = next((size for end, size in cells.MEMORY_UNITS.items() if names.get("memory", "").endswith(end)), None)
    memory = column("memory", partial(cells.read_memory, unit=unit or GIB), pl.Float64)
    most = cpu.replace(0, None) * _MOST_GIB_A_CORE * GIB
    if not unit and (too_large := memory >= most).any():
        if not too_large.all() or (memory >= most * 1024).any():
            row = table[ROW].filter(too_large)[0]
            raise InputError(f"{noun} {row}, {names['memory']}: that is too much to be GiB. Write its unit.")
        memory /= 1024
    texts = map(column, ("name", "gpu_name", "arch", "region", "zone"))
    rows = pl.DataFrame([table[ROW], *texts, cpu, gpus, memory, price("price"), price("spot")])
    if len(known := sorted(filter(None, currencies))) > 1:
        raise InputError(f"it mixes prices in {listed(known)}.")
    is_nvidia = ~pl.col("gpu_name").str.contains(_NOT_NVIDIA).fill_null(False)
    region = pl.coalesce("region", pl.col("zone").str.extract(r"^([a-z]+-[a-z-]+\d+)-?[a-z]$")).str.to_lowercase()
    return rows.with_columns(count="gpus", gpus=pl.when(is_nvidia).then("gpus"), region=region), min(
        known, default=None
    )


def _in_region(rows: pl.DataFrame, cluster: Cluster) -> pl.DataFrame:
    """A row without a region holds where the type has no row for the cluster's."""
    listed_regions = set(rows["region"].drop_nulls())
    places = Counter(filter(None, (well_known(node.labels, REGION) or node.zone for node in cluster.nodes)))
    place = (max(places, key=places.__getitem__, default=cluster.hosting and cluster.hosting.location) or "").lower()
    # A zone's name starts with its region's.
    own = max(
        (each for each in listed_regions if re.fullmatch(rf"{re.escape(each)}(-?[a-z]|-\d)?", place)),
        key=len,
        default=None,
    )
    if not listed_regions or (len(listed_regions) == 1 and not place):
        return rows
    if own is None:
        lack = f"the cluster's region, {place}" if place else "a cluster whose nodes name no region"
        raise InputError(f"it has no prices for {lack}. Its regions are {listed(sorted(listed_regions))}.")
    is_own = pl.col("region").eq_missing(own)
    return rows.filter(is_own | (pl.col("region").is_null() & ~is_own.any().over("name")))


def _check_one_price(rows: pl.DataFrame, unread: pl.DataFrame, noun: str) -> None:
    """Only the prices of a region's zones may be averaged."""
    for key in ("price", "spot"):
        priced = rows.drop_nulls(["name", key]).with_columns(same=pl.col("name").str.to_lowercase())
        if (several := priced.filter(pl.col(key).n_unique().over("same", "zone") > 1)).is_empty():
            continue
        first = several.filter(same=several["same"][0])
        others = unread.filter(pl.col(ROW).is_in(first[ROW].implode())).drop(ROW)
        differing = [each.name for each in others if each.n_unique() > 1]
        why = f", which differ in the column {listed(differing)}" if differing else ""
        raise InputError(
            f"{first['name'][0]} has several prices, in {noun}s {listed(map(str, first[ROW]))}{why}. "
            "Keep only the row that applies to this cluster."
        )
