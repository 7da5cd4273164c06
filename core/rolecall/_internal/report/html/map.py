"""The team's map, with what was and was not reached."""

from rolecall._internal.analysis.team_graph import MOST_NAMES, Drawing, TeamGraph
from rolecall._internal.contract.contract import Contract
from rolecall._internal.report.html.encoder import Data

_MOST_EDGES = 200


def team_map(graph: TeamGraph, contract: Contract) -> Data:
    if graph.is_too_large:
        return {"absent": f"There is no map, since these Runs have more than {MOST_NAMES} roles, steps and tools."}
    drawing, coverage = Drawing(graph, contract), graph.coverage
    parts = [
        {"kind": part, "reached": len(coverage.reached(part)), "missed": coverage.missed(part)}
        for part in coverage.parts
        if coverage.reached(part) or coverage.missed(part)
    ]
    if len(drawing.edges) > _MOST_EDGES:
        return {"absent": f"There is no map, since it would have more than {_MOST_EDGES} arrows.", "coverage": parts}
    numbers = {node: number for number, node in enumerate(drawing.nodes)}
    return {
        "nodes": [
            {
                "kind": node.kind,
                "name": node.name,
                "reached": node.is_reached,
                "tools": [
                    {"name": tool, "reached": is_called, "forbidden": tool in node.forbidden_tools}
                    for tool, is_called in node.tools.items()
                ],
            }
            for node in drawing.nodes
        ],
        "edges": [
            {
                "kind": "forbidden" if edge.is_forbidden else edge.kind,
                "source": numbers[edge.source],
                "target": numbers[edge.target],
                "label": "✕ forbidden" if edge.is_forbidden else edge.label,
                "reached": edge.is_reached,
            }
            for edge in drawing.edges
        ],
        "thinned": drawing.is_thinned,
        "coverage": parts,
    }
