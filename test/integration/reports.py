"""Reads the page that dpsynth_report writes."""

import html
import json
import re
from html.parser import HTMLParser

from spending import one


class Page(HTMLParser):
    def __init__(self, session, model="m", **options):
        super().__init__()
        self.source = one(session, "SELECT dpsynth_report(%s, %s)", model, json.dumps(options))
        self.tags, self.attributes, self.text, self.open = set(), [], "", []
        self.feed(self.source)
        assert not self.open

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        if tag not in ("meta", "br"):
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        if "style" not in self.open:
            self.text += data

    def verdict(self, topic):
        """The word on one of the summary's cards."""
        return re.search(f'kicker">{topic}<.*?class="pill \\w+">(.*?)<', self.source)[1]

    def section(self, anchor):
        markup = re.search(f'<section id="{anchor}">(.*?)</section>', self.source, re.DOTALL)[1]
        return html.unescape(re.sub("<.*?>", "", markup)).replace("\xa0", " ")

    def answers(self):
        """The title and the SQL of each of the worst answers."""
        cards = re.findall('card answer">.*?<h3>(.*?)</h3>.*?<pre>(.*?)</pre>', self.source)
        return [(html.unescape(title), html.unescape(sql)) for title, sql in cards]
