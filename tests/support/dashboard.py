"""A running dashboard."""

import json
import re
import subprocess
from contextlib import contextmanager
from datetime import date, timedelta
from html import unescape

from support.agents import shelf_of

DISPUTE = (
    "<!-- vault:conflict 5c1e9a07 -->\nCone 8.\n\n<!-- vault:or 5c1e9a07 -->\nCone 7.\n\n<!-- vault:end 5c1e9a07 -->\n"
)


@contextmanager
def serving(notes):
    with subprocess.Popen(notes.argv("dashboard", "--json"), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()
        assert b"Traceback" not in (said := server.stderr.read()) and server.wait() == 0, said.decode()


def form_in(page, containing):
    """The address and the filled fields of the first form that has this text."""
    form = next(each for each in re.findall(r'(?s)<form [^>]*method="post".*?</form>', page) if containing in each)
    fields = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', form)
    fields += re.findall(r'(?s)<textarea name="(\w+)"[^>]*>\n(.*)</textarea>', form)
    address = re.match(r'<form [^>]*? action="([^"]*)"', form)
    return address and unescape(address[1]), {name: unescape(value) for name, value in fields}


def link_in(page, label):
    """`label` is the link's text, or a pattern for it."""
    pattern = re.escape(label) if isinstance(label, str) else label.pattern
    return unescape(re.search(rf'href="([^"]*)"[^>]*>{pattern}</a>', page)[1])


def words_in(page):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", page)).split())


def write_conversations(repo, days_ago):
    for number, ago in enumerate(days_ago):
        day = date.today() - timedelta(ago)
        turn = f"## 09:00 Talk <!-- at: {day}T09:00:00 -->\n\n- User: Talk {number}.\n- Assistant: Fine.\n"
        shelf_of(repo).write(f"codex/{day}-c{number}.md", f"---\nhost: codex\nscope: transcripts\n---\n\n{turn}")


class Site:
    def __init__(self, client):
        self.client = client

    def get(self, address):
        return self.client.get(address).text

    def form(self, address, containing=""):
        """Opens a page, and gives a function that sends its form. Given a `page`, it sends the form of that."""
        shown = self.get(address)

        def send(page=shown, to=None, **typed):
            action, fields = form_in(page, containing)
            sent = {name: value.replace("\n", "\r\n") for name, value in (fields | typed).items()}
            return self.client.post(to or action or address, data=sent, follow_redirects=True).text

        return send
