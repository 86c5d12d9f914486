"""The m-graph as a picture."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Patch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from rich.cells import cell_len

from mgraph.errors import MGraphError
from mgraph.model.graph import Edge, NodeKind, kind_of
from mgraph.model.nodes import Node, plain_name
from mgraph.model.spec import Spec
from mgraph.present.pictures import canvas
from mgraph.present.pictures.canvas import AMBER, BLUE, GREY, INK, PALE_AMBER, PALE_BLUE, RED
from mgraph.present.pictures.groups import boxed
from mgraph.present.pictures.layout import Layout, lay_out

MAX_NODES = 400
MAX_EDGES = 1_000

# All lengths are in points.
_FONT, _LINE, _HEIGHT, _GUTTER, _MARGIN, _LEGEND = 11, 15, 24, 36, 10, 30
_NOTE_SCALE = 0.7
_LOOKS: dict[NodeKind, dict[str, Any]] = {
    "observed": {"label": "observed", "facecolor": PALE_BLUE, "edgecolor": BLUE, "linewidth": 1},
    "missing": {"label": "partially observed", "facecolor": "white", "edgecolor": BLUE, "linewidth": 2},
    "latent": {"label": "hidden", "facecolor": "#f2f3f5", "edgecolor": GREY, "linestyle": (0, (3, 2))},
    "indicator": {"label": "indicator of gaps", "facecolor": PALE_AMBER, "edgecolor": AMBER, "linewidth": 1},
}
_ROUNDING = {"observed": 6, "missing": 6, "latent": _HEIGHT / 2, "indicator": 0.01}
_DASHED = (0, (4, 2.5))


def graph_picture(spec: Spec, culprit: Collection[Edge] = (), form: str = "svg") -> bytes:
    """SVG, PNG or PDF, with the edges of `culprit` in red."""
    with canvas.styled(form):
        return canvas.encoded(_Drawing(spec, culprit).figure, form)


class _Drawing:
    def __init__(self, spec: Spec, culprit: Collection[Edge]) -> None:
        self.graph = spec.graph
        self.culprit = {*culprit, *(Edge(head, tail, True) for tail, head, both in culprit if both)}
        self.blamed = {node for edge in culprit for node in edge[:2]}
        asked = {node for query in spec.queries for node in query.target.of + query.target.do}
        self.boxes, edges = boxed(spec.graph, self.blamed | asked)
        if not 0 < len(spec.graph.nodes) <= MAX_NODES or len(edges) > MAX_EDGES:
            raise MGraphError(
                f"{spec.origin}: a picture holds 1 to {MAX_NODES} nodes and up to {MAX_EDGES:,} edges, not "
                f"{len(spec.graph.nodes):,} and {len(edges):,}. `mgraph export --format dot` has no limit."
            )
        self.widths, self.heights = {}, {}
        for node, box in self.boxes.items():
            names = (_width(canvas.label(plain_name(member))) for member in box.members)
            self.widths[node] = 16 + max(*names, _NOTE_SCALE * _width(box.within))
            self.heights[node] = float(_HEIGHT + _LINE * (len(box.members) - 1 + bool(box.within)))
        self.layout = lay_out(self.heights, edges)
        self.columns = _columns(self.layout, self.widths)
        self.ports = self._ports()

        legend = self._legend()
        bends = [y for route in self.layout.routes.values() for _, y in route]
        bottom = max(bends + [y + self.heights[node] / 2 for node, (_, y) in self.layout.places.items()])
        drawn = self.columns[-1][1]
        width = max(drawn, sum(0.75 * _width(str(key.get_label())) + 32 for key in legend)) + 2 * _MARGIN
        height = bottom + _MARGIN + _LEGEND
        self.figure = Figure(figsize=(width / 72, height / 72))
        axes = self.figure.add_axes((0, 0, 1, 1))
        axes.set(xlim=((drawn - width) / 2, (drawn + width) / 2), ylim=(bottom + _LEGEND, -_MARGIN))
        axes.set_axis_off()
        for node in self.boxes:
            self._draw_box(axes, node)
        for edge in edges:
            self._draw_edge(axes, edge)
        self.figure.legend(
            handles=legend, loc="lower center", ncols=len(legend), fontsize=8, columnspacing=1.2
        )

    def _centre(self, node: Node) -> tuple[float, float]:
        layer, y = self.layout.places[node]
        return sum(self.columns[layer]) / 2, y

    def _ends(self, edge: Edge) -> tuple[Node, Node]:
        """The left end, then the right."""
        forward = self.layout.places[edge.tail] == self.layout.routes[edge][0]
        return (edge.tail, edge.head) if forward else (edge.head, edge.tail)

    def _ports(self) -> dict[tuple[Edge, Node], float]:
        """The height at which each edge meets each of its nodes: spread out, in the order of their routes."""
        sides: dict[tuple[Node, int], list[tuple[float, Edge]]] = {}
        for edge, route in self.layout.routes.items():
            for node, next_to in zip(self._ends(edge), (1, -2), strict=True):
                sides.setdefault((node, next_to), []).append((route[next_to][1], edge))
        ports = {}
        for (node, _), edges in sides.items():
            step = min(7, (self.heights[node] - 4) / len(edges))
            for place, (_, edge) in enumerate(sorted(edges, key=lambda pair: (pair[0], pair[1].bidirected))):
                ports[edge, node] = self.layout.places[node][1] + step * (place - (len(edges) - 1) / 2)
        return ports

    def _draw_box(self, axes: Axes, node: Node) -> None:
        (x, y), width, height = self._centre(node), self.widths[node], self.heights[node]
        kind, (members, within) = kind_of(node, self.graph), self.boxes[node]
        style = f"round,pad=0,rounding_size={_ROUNDING[kind]}"
        axes.add_artist(FancyBboxPatch((x - width / 2, y - height / 2), width, height, style, **_LOOKS[kind]))
        y += (_HEIGHT - height) / 2
        look: dict[str, Any] = {"ha": "center", "va": "center", "color": RED if node in self.blamed else INK}
        for line, member in enumerate(members):
            axes.text(x, y + _LINE * line, canvas.label(plain_name(member)), size=_FONT, **look)
        axes.text(x, y + _LINE * len(members), within, size=_NOTE_SCALE * _FONT, style="italic", **look)

    def _draw_edge(self, axes: Axes, edge: Edge) -> None:
        (left, right), route = self._ends(edge), self.layout.routes[edge]
        heights = [self.ports[edge, left], *(y + 3 * edge.bidirected for _, y in route[1:-1])]
        heights.append(self.ports[edge, right])
        # Level through each layer, so that it clips no node; curved between layers.
        points = [(self._centre(left)[0] + self.widths[left] / 2 + 1, heights[0])]
        codes = [Path.MOVETO]
        for (before, after), (start, end) in zip(pairwise(route), pairwise(heights), strict=True):
            leave, enter = self.columns[before[0]][1] + 2, self.columns[after[0]][0] - 9
            leave += 7 * edge.bidirected
            middle = (leave + enter) / 2
            points += [(leave, start), (middle, start), (middle, end), (enter, end)]
            codes += [Path.LINETO, *[Path.CURVE4] * 3]
        points.append((self._centre(right)[0] - self.widths[right] / 2, heights[-1]))
        path = Path(np.array(points), [*codes, Path.LINETO])
        blamed = edge in self.culprit
        colour = RED if blamed else AMBER if kind_of(edge.head, self.graph) == "indicator" else "#52606d"
        look: dict[str, Any] = {
            "color": colour,
            "linewidth": 2 if blamed else 0.9,
            "zorder": 0.9 if blamed else 0.5,
        }
        dashes = _DASHED if edge.bidirected else "solid"
        axes.add_artist(FancyArrowPatch(path=path, arrowstyle="-", linestyle=dashes, **look))
        for (x, y), direction in [(points[-1], 1), (points[0], -1)][: 1 + edge.bidirected]:
            tip = Path([(x - 7 * direction, y), (x, y)])
            axes.add_artist(FancyArrowPatch(path=tip, arrowstyle="-|>", mutation_scale=11, **look))

    def _legend(self) -> list[Artist]:
        kinds = {kind_of(node, self.graph) for node in self.graph.nodes}
        keys: list[Artist] = [Patch(**look) for kind, look in _LOOKS.items() if kind in kinds]
        if any(edge.bidirected for edge in self.layout.routes):
            keys.append(Line2D([], [], color=INK, linewidth=0.9, linestyle=_DASHED, label="hidden cause"))
        if self.culprit:
            keys.append(Line2D([], [], color=RED, linewidth=2, label="prevents recovery"))
        return keys


def _width(label: str) -> float:
    measured = text_to_path.get_text_width_height_descent(label, FontProperties(size=_FONT), ismath=False)[0]
    return max(measured, 12, 0 if label.isascii() else 0.55 * _FONT * cell_len(label))


def _columns(layout: Layout, widths: Mapping[Node, float]) -> list[tuple[float, float]]:
    """The left and right side of each layer. Steep edges get a wider gutter."""
    count = 1 + max(layer for layer, _ in layout.places.values())
    widest, steepest = [0.0] * count, [0.0] * count
    for node, (layer, _) in layout.places.items():
        widest[layer] = max(widest[layer], widths[node])
    for route in layout.routes.values():
        for (layer, start), (_, end) in pairwise(route):
            steepest[layer] = max(steepest[layer], abs(end - start))
    steps = (width + _GUTTER + min(60, climb / 8) for width, climb in zip(widest, steepest, strict=True))
    return [(left, left + width) for left, width in zip(accumulate(steps, initial=0.0), widest, strict=False)]
