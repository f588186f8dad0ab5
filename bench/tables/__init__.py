"""The tables. To add one, write a module with a `render(folder) -> str` and list it here."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from tables import (
    bounded,
    classify,
    dask_cluster,
    fit,
    flow,
    fold_quality,
    fold_speed,
    gaussian,
    images,
    media_files,
    media_speed,
    paper,
    peer_quality,
    python_package,
    quality,
    report_time,
    scale,
    search,
    self_contained,
    sound,
    speed,
)

TABLES: dict[str, Callable[[Path], str]] = {
    "fold-default": partial(fold_quality.render, "default"),
    "fold-max": partial(fold_quality.render, "max"),
    "peers": peer_quality.render,
    "fold-speed": fold_speed.render,
    "gaussian": gaussian.render,
    "self-contained": self_contained.render,
    "bounded": bounded.render,
    "classify": classify.render,
    "search": search.render,
    "images": images.render,
    "sound": sound.render,
    "media-speed": media_speed.render,
    "media-files": media_files.render,
    "quality": quality.render,
    "fit": fit.render,
    "speed": speed.render,
    "flow": flow.render,
    "paper": paper.render,
    "report": report_time.render,
    "python": python_package.render,
    "dask": dask_cluster.render,
    "scale": scale.render,
}
