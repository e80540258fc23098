"""Other people's readers of the formats that memgazer exports."""

import gzip
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path

PPROF_PROTO = Path("/usr/share/gocode/src/github.com/google/pprof/proto/profile.proto")
FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")


def through(command: list, data: bytes) -> str:
    """Fails if the reader complains at all."""
    done = subprocess.run(command, input=data, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def decode_pprof(data: bytes) -> str:
    command = ["protoc", "--decode=perftools.profiles.Profile", f"-I{PPROF_PROTO.parent}", PPROF_PROTO]
    return through(command, gzip.decompress(data))


def pprof_totals(text: str) -> list[int]:
    samples = re.findall(r"^sample \{\n(.*?)^\}", text, re.MULTILINE | re.DOTALL)
    values = [map(int, re.findall(r"^  value: (\d+)", sample, re.MULTILINE)) for sample in samples]
    return [sum(column) for column in zip(*values, strict=True)]


def flame_graph_total(folded: bytes) -> int:
    return int(
        re.search(r"<title>all \(([\d,]+) ", through(["perl", FLAMEGRAPH], folded))[1].replace(",", "")
    )


def callgrind_costs(path: Path, *flags: str) -> dict[str, list[int]]:
    """By "file:function", and for "PROGRAM TOTALS"."""
    text = through(
        ["callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no", *flags, path], b""
    )
    rows = re.findall(r"^ *((?:[\d,.]+ +)+)(\S.*?)(?: \[/[^]]*\])?$", text, re.MULTILINE)
    return {
        name: [int(word.replace(",", "").replace(".", "0")) for word in costs.split()] for costs, name in rows
    }


class MarkdownPage(HTMLParser):
    """As GitHub's own renderer draws it: the tags used, and the text of each table's row."""

    def __init__(self, markdown: bytes):
        super().__init__()
        self.tags, self.rows, self.in_cell = set(), [], False
        self.feed(
            through(
                ["cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough"], markdown
            )
        )

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.rows += [[]] * (tag == "tr")
        if tag in ("td", "th"):
            self.in_cell = True
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        if self.in_cell:
            self.rows[-1][-1] += data
