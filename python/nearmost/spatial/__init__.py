"""Drop-in replacements for the KD-trees of `scipy.spatial`."""

from nearmost.spatial._kd_tree import KDTree, cKDTree

__all__ = ["KDTree", "cKDTree"]
