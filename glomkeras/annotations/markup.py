"""What the XML formats share."""

import re
from collections.abc import Iterable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def points_of(vertices: Iterable[Element]) -> list[list[float]]:
    """Some locales write decimal commas."""
    return [[float(it.attrib[axis].replace(",", ".")) for axis in "XY"] for it in vertices]


def add(parent: Element, tag: str, **attributes: object) -> Element:
    texts = {name: _NOT_XML.sub("\ufffd", str(it)) for name, it in attributes.items()}
    return ElementTree.SubElement(parent, tag, texts)


def as_xml(root: Element) -> bytes:
    ElementTree.indent(root, "\t")
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)
