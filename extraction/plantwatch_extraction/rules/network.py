"""An EPANET network: what flows into and out of each tank's zone, and each pump's head."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from plantwatch_extraction import forms
from plantwatch_extraction.documents.document import Document, Passage, Row
from plantwatch_extraction.forms import Hypothesis
from plantwatch_extraction.instruments import Instrument
from plantwatch_extraction.survey import Survey

_MOST_TERMS = 16


def network_relations(survey: Survey) -> Iterator[Hypothesis]:
    for document in survey.documents:
        network = _Network(document, survey)
        if network.links:
            yield from network.balances()
            yield from network.heads()


class _Network:
    def __init__(self, document: Document, survey: Survey) -> None:
        self.survey = survey
        self.sections = {passage.heading: passage for passage in document.passages}
        self.links = [row for name in ("PIPES", "PUMPS", "VALVES") for row in self.rows(name)]

    def rows(self, section: str) -> list[Row]:
        """Each starts with an element's name; a link's then has its two nodes."""
        passage: Passage | None = self.sections.get(section)
        return [row for row in passage.rows if len(row.cells) > 2] if passage else []

    def tag(self, element: str, quantity: str) -> Instrument | None:
        found = (self.survey.instruments[tag] for tag in self.survey.names.find(element))
        return next((item for item in found if item.quantity == quantity), None)

    def balances(self) -> Iterator[Hypothesis]:
        """A zone is what stays connected when every link with a flow meter is cut."""
        meters = {link: self.tag(link.cells[0], "flow") for link in self.links}
        names = dict.fromkeys(node for link in self.links for node in link.cells[1:3])
        nodes = {name: number for number, name in enumerate(names)}
        uncut = [[nodes[n] for n in link.cells[1:3]] for link in self.links if not meters[link]]
        ends = np.array(uncut, np.int64).reshape(-1, 2)
        graph = coo_array((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), (len(nodes),) * 2)
        zones = dict(zip(nodes, connected_components(graph, directed=False)[1], strict=True))
        flows, tanks = defaultdict(list), defaultdict(list)
        for link, meter in meters.items():
            sides = {zones[node] for node in link.cells[1:3]}
            for zone in sides if meter and len(sides) == 2 else ():
                flows[zone].append(meter)
        for row in self.rows("TANKS"):
            if row.cells[0] in zones and (level := self.tag(row.cells[0], "level")):
                tanks[zones[row.cells[0]]].append((level, row))
        reason = "These metered links are the only ones into and out of this tank's zone."
        for zone, found in tanks.items():
            metered = [meter for meter in flows[zone] if meter]
            for level, row in found if metered and len(metered) + len(found) <= _MOST_TERMS else ():
                others = [other for other, _ in found if other is not level]
                relation = forms.mass_balance([level, *others], metered)
                yield relation.because(reason, self.sections["TANKS"].cite(row.text))

    def heads(self) -> Iterator[Hypothesis]:
        for section in ("PUMPS", "VALVES"):
            for row in self.rows(section):
                link, before, after = row.cells[:3]
                inlet, outlet = self.tag(before, "pressure"), self.tag(after, "pressure")
                flow, state = self.tag(link, "flow"), self.tag(link, "state")
                if inlet and outlet and flow and inlet is not outlet:
                    relation = forms.pump_curve(inlet, outlet, flow, [state] if state else [])
                    if section == "VALVES":
                        text = f"{outlet.label} is {inlet.label} less the loss at {flow.label}."
                        relation = replace(relation, description=text)
                    reason = f"{link} joins these two nodes."
                    yield relation.because(reason, self.sections[section].cite(row.text))
