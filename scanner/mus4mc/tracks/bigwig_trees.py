"""bigWig's two indexes: a B+ tree of contig names and an R-tree of blocks (Kent et al. 2010)."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mus4mc.io.writing import to_bytes
from mus4mc.tracks.records import Contigs

_NAME_TREE_MAGIC, _BLOCK_TREE_MAGIC = 0x78CA8C91, 0x2468ACE0
NAME_TREE_HEADER, BLOCK_TREE_HEADER = struct.Struct("<4I2Q"), struct.Struct("<2IQ4IQ2I")
_FAN_OUT = 256
_MOST_PER_NODE = 0xFFFF
Items = NDArray[Any]


def _tree(leaves: Items, fan_out: int, offset: int, parents_of: Callable[[Items, NDArray[np.int64]], Items]) -> bytes:
    """Lay a tree out from its root down. `parents_of(items, firsts)` describes each node for its parent."""
    levels = [leaves]
    while len(levels[0]) > fan_out:
        levels.insert(0, parents_of(levels[0], np.arange(0, len(levels[0]), fan_out)))
    parts = []
    for depth, items in enumerate(levels):
        count = max(1, -(-len(items) // fan_out))
        nodes = np.zeros(count, [("is_leaf", "<u2"), ("count", "<u2"), ("items", items.dtype, (fan_out,))])
        offset += nodes.nbytes
        if items is not leaves:
            items["child"] = offset + np.arange(len(items)) * (4 + fan_out * levels[depth + 1].itemsize)
        nodes["is_leaf"] = items is leaves
        nodes["count"] = np.minimum(len(items) - np.arange(count) * fan_out, fan_out)
        padded = np.zeros(count * fan_out, items.dtype)
        padded[: len(items)] = items
        nodes["items"] = padded.reshape(count, fan_out)
        parts.append(nodes.tobytes())
    return b"".join(parts)


def name_tree(contigs: Contigs, offset: int) -> bytes:
    """One node in the FASTA's order where that is possible, which every reader can search; else sorted."""
    keys = np.array([to_bytes(name) for name in contigs.names])
    leaves = np.empty(len(keys), [("key", keys.dtype), ("number", "<u4"), ("length", "<u4")])
    leaves["key"], leaves["number"], leaves["length"] = keys, np.arange(len(keys)), contigs.lengths
    fan_out = len(keys)
    if fan_out > _MOST_PER_NODE:
        leaves, fan_out = leaves[np.argsort(keys)], _FAN_OUT

    def parents_of(items: Items, firsts: NDArray[np.int64]) -> Items:
        parents = np.zeros(len(firsts), [("key", keys.dtype), ("child", "<u8")])
        parents["key"] = items["key"][firsts]
        return parents

    header = NAME_TREE_HEADER.pack(_NAME_TREE_MAGIC, fan_out, keys.itemsize, 8, len(keys), 0)
    return header + _tree(leaves, fan_out, offset + len(header), parents_of)


def block_tree(leaves: Items, offset: int) -> bytes:
    """Index blocks that are in order, do not overlap, and end at `offset`."""
    extent = ["first_contig", "start", "last_contig", "end"]

    def parents_of(items: Items, firsts: NDArray[np.int64]) -> Items:
        parents = np.zeros(len(firsts), [*((name, "<u4") for name in extent), ("child", "<u8")])
        lasts = np.append(firsts[1:], len(items)) - 1
        for name, source in zip(extent, (firsts, firsts, lasts, lasts), strict=True):
            parents[name] = items[name][source]
        return parents

    whole = parents_of(leaves, np.array([0]))[extent].item() if len(leaves) else (0, 0, 0, 0)
    fan_out = min(max(len(leaves), 2), _FAN_OUT)  # nodes are padded to it
    header = BLOCK_TREE_HEADER.pack(_BLOCK_TREE_MAGIC, fan_out, len(leaves), *whole, offset, 1, 0)
    return header + _tree(leaves, fan_out, offset + len(header), parents_of)
