"""Ratefold on Dask arrays. Workers run the Rust core, and exchange only summaries and samples."""

from .codec import decode, encode, fit
from .flow import fit_flow, fit_transform, transform

__all__ = ["decode", "encode", "fit", "fit_flow", "fit_transform", "transform"]
