"""Seeds as JSON, JSON Lines, a workbook, bookmarks and a sitemap."""

import gzip
import json
import tracemalloc

import pytest

from crawler_project.errors import SetupError
from crawler_project.parse.seeds import json as seed_json

URLS = A, B, C = ["https://a.example/", "https://b.example/x", "https://c.example/y?z=1&copy=2"]
OTHER = "https://other.example/"


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def chrome(*children):
    return {"type": "folder", "name": "news.example", "id": "1", "children": children}


def firefox(*children):
    folder = {"type": "text/x-moz-place-container", "title": "news.example"}
    return folder | ({"children": children} if children else {})


CHROME = [{"type": "url", "name": "Shop.example", "url": url} for url in URLS]
FIREFOX = [{"type": "text/x-moz-place", "iconUri": OTHER, "uri": u} for u in [*URLS, "place:x=1"]]
DOCUMENTS = [
    URLS,
    {"seeds": ["a.example", B, C], "site": OTHER},
    [{"name": "Shop.example", "logo": OTHER, "Website": url} for url in URLS],
    [{"domain": "other.example", "url": url, "links": [OTHER]} for url in URLS],
    {"next": OTHER, "tags": ["x"], "data": {"results": [{"href": url} for url in URLS]}},
    {"news": [A, B], "shops": [C]},
    {url: {"depth": 1} for url in URLS},
    [[1, "a.example"], ["B.example", B], [3, C]],
    {"checksum": "0f", "roots": {"bar": chrome(CHROME[0], chrome(*CHROME[1:])), "other": chrome()}},
    firefox(firefox(), firefox(*FIREFOX, {"type": "text/x-moz-place-separator"})),
]
BOOKMARKS = f"""<!DOCTYPE NETSCAPE-Bookmark-file-1>
<TITLE>Bookmarks</TITLE><DL><p><DT><H3>news.example</H3><DL><p>
<DT><A HREF="{A}" ICON_URI="{OTHER}" ICON="data:image/png;base64,AAAA">{OTHER}</A>
<DT><A HREF="place:sort=8">Most visited</A></DL><p><DT><A HREF="{B}">B</A><DD>See {OTHER}
<DT><A HREF="{C}">C</A></DL>"""
SITEMAP = '<?xml version="1.0"?>\n<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">'
SITEMAP += "".join(f"<url><loc>{u.replace('&', '&amp;')}</loc></url>" for u in URLS) + "</urlset>"


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("document", DOCUMENTS)
def test_json(read, document, indent):
    assert read(json.dumps(document, indent=indent)) == URLS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "text",
    [
        "// mine\n" + json.dumps(URLS, indent=1),
        f"```json\n{json.dumps(URLS)}\n```",
        lines(URLS),
        lines({"url": url, "text": "word " * 40_000, "links": [OTHER]} for url in URLS),
        "\n".join(json.dumps({"url": url}, indent=1) for url in URLS),
        BOOKMARKS,
        SITEMAP,
    ],
    ids=["json", "fenced", "strings", "export", "jq", "bookmarks", "sitemap"],
)
def test_the_format_is_told_by_the_bytes(read, text, pack, encoding):
    assert read(pack(text.replace("\n", "\r\n").encode(encoding))) == URLS


@pytest.mark.parametrize(
    "text, expected",
    [
        (json.dumps([A, "words", None, {"title": "x"}, "\ud800.example", B]), [A, 2, 3, 4, 5, B]),
        (f'{{"url": "{A}"}}\n\n{{"url": "htt\n{{"url": null}}\n{{"url": "{B}"}}', [A, 3, 4, B]),
        (f'{{"url": "htt\n{{"url": "{B}"}}', [1, B]),
        (BOOKMARKS.replace(B, "javascript:go()"), [A, 4, C]),
        (SITEMAP[: SITEMAP.rindex("<url>")], [A, B, 3]),
        ("[2001:db8::1]\n", ["http://[2001:db8::1]/"]),
        ("<a.example>\n", [A]),
        ("[]", []),
    ],
)
def test_bad_entries_are_reported_and_the_rest_is_read(read, text, expected):
    assert read(text, "seeds.jsonl") == expected


@pytest.mark.parametrize(
    "content, cause",
    [
        (f'[\n\n"{A}"\n"{B}"]', "not valid JSON.*line 4"),
        (f'["{A}",\n]', "trailing comma"),
        (str(URLS), "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ("<opml></opml>", "no sitemap"),
        (b"mozLz40\0abc", "export the bookmarks"),
    ],
    ids=["comma", "last comma", "python", "deep", "xml", "lz4"],
)
def test_a_file_that_cannot_be_parsed_names_the_cause(read, content, cause):
    with pytest.raises(SetupError, match=cause):
        read(content)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_json_past_the_limit_is_refused_in_little_memory(read, monkeypatch, indent, pack):
    monkeypatch.setattr(seed_json, "MAX_VALUE_SIZE", 200_000)
    content = pack(json.dumps([1] * 100_000, indent=indent).encode())
    tracemalloc.start()
    try:
        with pytest.raises(SetupError, match=r"\(it is over 200 MB; save it as JSON Lines"):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 1_500_000
    finally:
        tracemalloc.stop()
