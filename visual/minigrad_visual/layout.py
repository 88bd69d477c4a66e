"""Where the boxes and edges go. Graphviz is given numbered, empty boxes, and never any text."""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import graphviz

from minigrad.trace import Trace, TraceNode
from minigrad_visual.wording import clean

BOX, CONSTANT_BOX = (124, 68), (76, 40)
GAP_X, GAP_Y = 56, 28
SMALL = 40  # nodes: up to here every fork is drawn as a fork
MOST_USES = {"leaf": 4, "constant": 2, "op": 8}  # in a larger graph, past this it is drawn per use
QUICK = 250  # ranks crossed by all edges together, which is what Graphviz's time depends on
HOPELESS = 12_000
PATIENCE = 5  # seconds

# pygraphviz holds the GIL and cannot be interrupted, so a long layout gets a process of its own.
_CHILD = (
    "import sys, pygraphviz as g; "
    "sys.stdout.buffer.write(g.AGraph(string=sys.stdin.read()).draw(format='json0', prog='dot'))"
)

Part = dict[str, Any]


def lay_out(trace: Trace) -> dict[str, list[Part]]:
    """Box i is node i. Further boxes repeat a much-used node beside each of its users."""
    groups, homes = _groups(trace)
    boxes, edges = _boxes_and_edges(trace, homes)
    groups = _prune(groups, boxes)
    ranks = _ranks(boxes, edges)
    effort = sum(ranks[edge["head"]] - ranks[edge["tail"]] for edge in edges)
    placed = effort < HOPELESS and _run(_dot(boxes, edges, groups, effort), effort > QUICK)
    if placed:
        _read(placed, boxes, edges, groups)
    else:
        _stack(boxes, ranks)
        groups = []
    _join(boxes, edges)
    return {"boxes": boxes, "edges": edges, "groups": groups}


def _groups(trace: Trace) -> tuple[list[Part], dict[int, int]]:
    """One group for each call of a module, and the innermost group of each op."""
    groups: list[Part] = []
    homes: dict[int, int] = {}
    stack: list[int] = []
    calls: dict[int, tuple[str, ...]] = {}
    for node in (node for node in trace.nodes if node.op):
        depth, names = 0, [clean(name) for name in node.module]
        while depth < min(len(stack), len(names)) and groups[stack[depth]]["name"] == names[depth]:
            depth += 1
        # Every call makes a new tuple, which tells two calls of one module apart.
        again = (
            0 < depth == len(names) and calls.get(stack[depth - 1], node.module) is not node.module
        )
        del stack[depth - again :]
        for name in names[len(stack) :]:
            groups.append({"name": name, "ops": 0} | ({"parent": stack[-1]} if stack else {}))
            stack.append(len(groups) - 1)
        for group in stack:
            groups[group] |= {"last": node.id, "ops": groups[group]["ops"] + 1}
        if stack:
            homes[node.id], calls[stack[-1]] = stack[-1], node.module
    return groups, homes


def _is_internal(node: TraceNode) -> bool:
    """Whether a leaf or constant belongs to the module that uses it, or was passed in."""
    if node.kind == "constant":
        return node.value.ndim == 0
    made_in = node.source[0].co_name if node.source else None
    return node.kind == "leaf" and (node.name in ("weight", "bias") or made_in == "__init__")


def _boxes_and_edges(trace: Trace, homes: dict[int, int]) -> tuple[list[Part], list[Part]]:
    users: dict[int, list[int]] = defaultdict(list)
    for node in trace.nodes:
        for i in dict.fromkeys(node.inputs.values()):
            users[i].append(node.id)

    def box(node: TraceNode, home: int | None, **more: Any) -> Part:
        w, h = CONSTANT_BOX if node.kind == "constant" else BOX
        return {"node": node.id, "w": w, "h": h, **more} | ({} if home is None else {"group": home})

    boxes: list[Part] = []
    echoes: list[Part] = []
    tails: dict[tuple[int, int], int] = {}
    for node in trace.nodes:
        own = users[node.id]
        if len(trace.nodes) > SMALL and len(own) > MOST_USES[node.kind]:
            for user in own[1:]:
                tails[node.id, user] = len(trace.nodes) + len(echoes)
                echoes.append(box(node, homes.get(user), echo=True))
            own = own[:1]
        shared = {homes.get(user) for user in own}
        home = shared.pop() if len(shared) == 1 and _is_internal(node) else homes.get(node.id)
        boxes.append(box(node, home))
    edges = [
        {"tail": tails.get((i, node.id), i), "head": node.id, "input": name}
        for node in trace.nodes
        for name, i in node.inputs.items()
    ]
    return boxes + echoes, edges


def _prune(groups: list[Part], boxes: list[Part]) -> list[Part]:
    """Drop the groups that hold a single box, such as an activation: there is nothing to fold."""
    members: dict[int | None, int] = defaultdict(int)
    for part in boxes:
        members[part.get("group")] += 1
    for i in reversed(range(len(groups))):
        members[groups[i].get("parent")] += members[i]
    kept: list[Part] = []
    renumbered: dict[int | None, int | None] = {None: None}

    def renumber(part: Part, key: str) -> int | None:
        if (new := renumbered[part.pop(key, None)]) is not None:
            part[key] = new
        return new

    for i, group in enumerate(groups):
        renumbered[i] = renumber(group, "parent")
        if members[i] > 1:
            renumbered[i] = len(kept)
            kept.append(group)
    for part in boxes:
        renumber(part, "group")
    return kept


def _ranks(boxes: list[Part], edges: list[Part]) -> list[int]:
    """A column for each box, counted back from the loss. Edges come in the order of their heads."""
    ranks = [0] * len(boxes)
    for edge in reversed(edges):
        ranks[edge["tail"]] = min(ranks[edge["tail"]], ranks[edge["head"]] - 1)
    return ranks


def _dot(boxes: list[Part], edges: list[Part], groups: list[Part], effort: int) -> str:
    settings = {"rankdir": "LR", "ranksep": f"{GAP_X / 72:.2f}", "nodesep": f"{GAP_Y / 72:.2f}"}
    if effort > 4 * QUICK:
        settings |= {"nslimit": "1", "mclimit": "0.2"}
    node_settings = {"shape": "box", "fixedsize": "true", "label": ""}
    graph = graphviz.Digraph(
        graph_attr=settings, node_attr=node_settings, edge_attr={"dir": "none"}
    )
    clusters = [
        graphviz.Digraph(f"cluster{i}", graph_attr={"margin": "22"}) for i in range(len(groups))
    ]
    for i, box in enumerate(boxes):
        home = clusters[box["group"]] if "group" in box else graph
        home.node(f"n{i}", width=f"{box['w'] / 72:.3f}", height=f"{box['h'] / 72:.3f}")
    for group, cluster in reversed(list(zip(groups, clusters, strict=True))):
        (clusters[group["parent"]] if "parent" in group else graph).subgraph(cluster)
    for i, (edge, pull) in enumerate(zip(edges, _pulls(boxes, edges), strict=True)):
        graph.edge(f"n{edge['tail']}", f"n{edge['head']}", id=str(i), **pull)
    return str(graph.source)


def _pulls(boxes: list[Part], edges: list[Part]) -> Iterator[dict[str, str]]:
    """Settings that make the longest chain of ops a straight spine, with modules in a row on it."""
    depths, inner = [0] * len(boxes), [0] * len(boxes)
    homes = [box.get("group") for box in boxes]
    ends = [(edge["tail"], edge["head"]) for edge in edges]
    for tail, head in ends:
        depths[head] = max(depths[head], depths[tail] + 1)
        if homes[head] is not None and homes[tail] == homes[head]:
            inner[head] = max(inner[head], inner[tail] + 1)
    for tail, head in ends:
        # Heavier edges come out straighter. An input ends before the module's first column,
        # because modules that share a column are stacked, and a network becomes a staircase.
        enters = homes[tail] != homes[head]
        spine = 0 < depths[tail] == depths[head] - 1
        yield {"weight": "12" if spine else "1", "minlen": str(1 + inner[head] * enters)}


@lru_cache(maxsize=8)  # dragging an input changes the numbers, but seldom the graph
def _run(dot: str, apart: bool) -> Part | None:
    if not apart:
        import pygraphviz

        return json.loads(pygraphviz.AGraph(string=dot).draw(format="json0", prog="dot"))
    command = [sys.executable, "-P", "-c", _CHILD]
    try:
        done = subprocess.run(command, input=dot.encode(), capture_output=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        return None
    return None if done.returncode else json.loads(done.stdout)


def _read(placed: Part, boxes: list[Part], edges: list[Part], groups: list[Part]) -> None:
    """Copy Graphviz's positions. Its y axis points up, and a screen's down."""

    def numbers(text: str) -> list[float]:
        return [float(number) for number in text.replace(",", " ").split()]

    for item in placed["objects"]:
        if item["name"].startswith("cluster"):
            left, bottom, right, top = map(round, numbers(item["bb"]))
            groups[int(item["name"][7:])] |= {
                "x": left,
                "y": -top,
                "w": right - left,
                "h": top - bottom,
            }
        else:
            box, (x, y) = boxes[int(item["name"][1:])], numbers(item["pos"])
            box |= {"x": round(x - box["w"] / 2), "y": round(-y - box["h"] / 2)}
    for item in placed.get("edges", []):
        edge = edges[int(item["id"])]
        tail, head = boxes[edge["tail"]], boxes[edge["head"]]
        if "pos" in item and head["x"] - tail["x"] - tail["w"] > 3 * GAP_X:
            at = numbers(item["pos"])
            edge["points"] = [round(-at[i] if i % 2 else at[i]) for i in range(len(at))]


def _stack(boxes: list[Part], ranks: list[int]) -> None:
    """Plain columns, for a graph so tangled that Graphviz would take minutes."""
    filled: dict[int, int] = defaultdict(int)
    for box, rank in zip(boxes, ranks, strict=True):
        box.pop("group", None)
        box |= {"x": rank * (BOX[0] + GAP_X), "y": filled[rank] * (BOX[1] + GAP_Y)}
        filled[rank] += 1


def _middle(box: Part) -> int:
    return box["y"] + box["h"] // 2


def _join(boxes: list[Part], edges: list[Part]) -> None:
    """Curve each edge that has no route from side to side, with its ends spread so none cross.

    Between neighbouring columns this is tidier than Graphviz's straight lines.
    """
    loose = [edge for edge in edges if "points" not in edge]
    heights: dict[tuple[int, str], int] = {}
    for end, other in (("tail", "head"), ("head", "tail")):
        sharing: dict[int, list[int]] = defaultdict(list)
        for i in sorted(range(len(loose)), key=lambda i: boxes[loose[i][other]]["y"]):
            sharing[loose[i][end]].append(i)
        for at, own in sharing.items():
            box = boxes[at]
            level = [
                k for k, i in enumerate(own) if _middle(boxes[loose[i][other]]) == _middle(box)
            ]
            centre = sum(level) / len(level) if level else (len(own) - 1) / 2
            apart = box["h"] / 2 / (max(centre, len(own) - 1 - centre) + 1)
            for k, i in enumerate(own):
                heights[i, end] = round(_middle(box) + (k - centre) * apart)
    for i, edge in enumerate(loose):
        x0, x1 = boxes[edge["tail"]]["x"] + boxes[edge["tail"]]["w"], boxes[edge["head"]]["x"]
        y0, y1 = heights[i, "tail"], heights[i, "head"]
        arch = BOX[1] if x1 - x0 > 3 * GAP_X else 0  # clears the boxes that it passes
        bend = min((x1 - x0) * 2 // 3, BOX[0])
        edge["points"] = [x0, y0, x0 + bend, y0 - arch, x1 - bend, y1 - arch, x1, y1]
