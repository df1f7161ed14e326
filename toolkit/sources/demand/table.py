"""A demand's rows from a CSV or Parquet file, or from a frame."""

import re
from datetime import UTC, datetime
from functools import partial

import polars as pl

from toolkit.common.duration import DAY, format_span, parse_span
from toolkit.errors import InputError
from toolkit.model.cluster import Cluster
from toolkit.model.demand import DEMAND_SCHEMA, MAX_SECONDS
from toolkit.model.names import find_subject
from toolkit.sources.edits.draft import MAX_PODS
from toolkit.sources.edits.replicas import scalable
from toolkit.sources.files.tables import ROW, converted, parse_number

_UNIX_SECONDS, _UNIX_MILLISECONDS = 1e9, 1e12
"""A number from the first on is a timestamp, and from the second on one in milliseconds."""
_YEAR_3000 = 32_503_680_000
_TIME_COLUMNS = ("time", "timestamp", "datetime", "date")
_PLAIN_DATE = r"^(20[12]\d|203[0-2])(0[1-9]|1[0-2])([0-3]\d)((?:\d\d){0,3})$"
"""Such as 20260601 or 2026060108. As seconds, those would start in 8 months or in 2033."""
_SPREADSHEET_DAYS = (40_000, 60_000)
"""A spreadsheet's numbers for the dates from 2009 to 2064."""


def rows_of(frame: pl.DataFrame, cluster: Cluster, noun: str, notes: list[str]) -> pl.DataFrame:
    """`noun` is what an error calls a row."""
    frame = frame.rename(dict.fromkeys([each for each in _TIME_COLUMNS if each in frame.columns][:1], "time"))
    if not {"time", "workload"} <= {*frame.columns} or not {"replicas", "pods"} & {*frame.columns}:
        raise InputError("a demand has the columns time, workload and replicas; or time, workload, pods and duration.")
    if frame.is_empty():
        raise InputError("the demand has no rows.")
    frame = frame.with_columns(pl.col(pl.Duration).dt.total_milliseconds() / 1000)
    frame = frame.with_columns(pl.selectors.datetime().dt.epoch("ms") / 1000)
    if "namespace" in frame.columns:
        frame = frame.with_columns(workload=_with_namespace(frame, noun))
    if frame.schema["time"].is_integer() or frame.schema["time"] == pl.String:
        text = frame["time"].cast(pl.String).str.strip_chars()
        if text.str.contains(_PLAIN_DATE).all():
            frame = frame.with_columns(text.str.replace(_PLAIN_DATE, "$1-$2-${3}T$4").str.strip_suffix("T"))
    read = partial(converted, frame, noun=noun)
    rows = pl.DataFrame(
        [
            frame[ROW],
            read("time", _time, pl.Float64),
            read("workload", lambda name: str(scalable(cluster, find_subject(cluster, name))), pl.String),
            *(read(column, _count, pl.Int64) for column in ("replicas", "pods")),
            read("duration", _seconds, pl.Float64),
        ]
    )
    time, replicas, pods, duration = map(pl.col, ("time", "replicas", "pods", "duration"))
    is_stamp = time >= _UNIX_SECONDS
    problems = {
        "has no time": time.is_null(),
        "has no workload": pl.col("workload").is_null(),
        "must have either replicas, or pods and a duration": (replicas.is_null() == pods.is_null())
        | (pods.is_null() != duration.is_null()),
        "mixes timestamps with times from the snapshot": is_stamp != is_stamp.first(),
        "gives a workload other replicas than an earlier row of the same time": replicas
        != replicas.drop_nulls().first().over("time", "workload"),
    }
    for problem, condition in problems.items():
        if len(wrong := rows.filter(condition)[ROW]):
            raise InputError(f"{noun} {wrong[0]} {problem}.")
    in_days = rows.select(time.is_between(*_SPREADSHEET_DAYS).all() & (time.diff().abs().median() <= 1)).item()
    if in_days and frame["time"].cast(pl.Float64, strict=False).count() and (rows["time"] % 1 > 0).any():
        raise InputError("the times look like a spreadsheet's numbers for dates. Format them as 2026-06-01 08:00:00.")
    if rows["time"][0] >= _UNIX_SECONDS:
        if len(late := rows.filter(~time.is_between(0, _YEAR_3000))[ROW]):
            raise InputError(f"{noun} {late[0]} has a time before 1970 or after 2999.")
        rows = rows.with_columns(time - start_of(rows.select(time.min()).item(), cluster, notes))
    if len(late := rows.filter(time > MAX_SECONDS)[ROW]):
        raise InputError(
            f"{noun} {late[0]} is more than {format_span(MAX_SECONDS)} from the start, which is the limit."
        )
    return rows.select(DEMAND_SCHEMA.names())


def _with_namespace(frame: pl.DataFrame, noun: str) -> pl.Series:
    both = frame.select(ROW, pl.col("namespace", "workload").cast(pl.String).str.strip_chars().replace("", None))
    namespace, workload = pl.col("namespace"), pl.col("workload")
    has_own = workload.str.starts_with(namespace + "/") | namespace.is_null()
    if len(wrong := both.filter(~has_own, workload.str.count_matches("/") > 1)[ROW]):
        raise InputError(f"{noun} {wrong[0]} names a workload of another namespace than its column namespace.")
    return both.select(pl.when(has_own).then(workload).otherwise(namespace + "/" + workload)).to_series()


def start_of(first: float, cluster: Cluster, notes: list[str]) -> float:
    """The timestamp that stands for the snapshot's time."""
    if 0 <= first - cluster.now <= DAY:
        return cluster.now
    began = datetime.fromtimestamp(first, UTC)
    notes.append(f"The demand starts at {began:%Y-%m-%d %H:%M} UTC, and is replayed from the snapshot on.")
    return first


def _count(text: str) -> int:
    if (number := parse_number(text, whole=True)) > MAX_PODS:
        raise InputError(f"{text} is above the limit of {MAX_PODS:,}.")
    return int(number)


def _seconds(text: str) -> float:
    if clock := re.fullmatch(r"(?:(\d{1,4}) days?,? )?(\d{1,4}):([0-5]\d):([0-5]\d(?:\.\d+)?)", text):
        return int(clock[1] or 0) * DAY + int(clock[2]) * 3600 + int(clock[3]) * 60 + float(clock[4])
    return parse_span(text) if text[-1].isalpha() and not text.startswith("-") else parse_number(text)


def _time(text: str) -> float:
    """Seconds from the snapshot, or Unix seconds. A timestamp without a zone is in UTC."""
    try:
        if not re.match(r"\d{4}[-/]\d\d[-/]", text):
            seconds = _seconds(text)
            return min(seconds / 1000 if seconds >= _UNIX_MILLISECONDS else seconds, 100 * _UNIX_SECONDS)
        stamp = datetime.fromisoformat(text.replace("/", "-").removesuffix("UTC").strip())
        if (seconds := stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()) >= _UNIX_SECONDS:
            return seconds
    except (InputError, ValueError):
        pass
    raise InputError(f"{text[:40]!r} is not a time. Write seconds from the snapshot, 1h30m or 2026-06-01T08:00:00Z.")
