"""Render and parse report pages."""

from html.parser import HTMLParser

from warpmill.report.page import render_report


class ParsedPage(HTMLParser):
    """The elements and text of the page `html`. `svg_texts` has the `<text>` strings of each SVG element."""

    def __init__(self, html):
        super().__init__()
        self.html = html
        self.elements = []
        self.text = ""
        self.svg_texts = []
        self._is_in_svg_text = False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self._is_in_svg_text = tag == "text"
        if tag == "svg":
            self.svg_texts.append([])

    def handle_endtag(self, tag):
        self._is_in_svg_text = False

    def handle_data(self, data):
        self.text += data
        if self._is_in_svg_text:
            self.svg_texts[-1].append(data)

    def count_elements(self, tag):
        return sum(element_tag == tag for element_tag, _ in self.elements)

    def get_attribute_values(self, *names):
        return [attributes[name] for _, attributes in self.elements for name in names if name in attributes]


def render_page(*results, **options):
    """Return the parsed report of `results`. `options` are passed to `render_report`."""
    return ParsedPage(render_report("test", results, [], **options))
