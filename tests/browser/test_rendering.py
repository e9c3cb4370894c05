"""RENDER, with the Chromium on PATH, judged from the sites' side and the consumer's."""

import contextlib
import json
import socket
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from crawler_project.testing import (
    FORBIDDEN_ADDRESS,
    Answer,
    audit,
    faults,
    wait_until,
)
from tests.browser.applications import data, prose, publish, script, shell, shows

SPIDER = Path(__file__).parent / "asking_spider.py"
QUICK = {"POLITENESS_DELAY": 0.01, "POLITENESS_IP_RATE": 1000}
ALWAYS_DUE = {"RECRAWL_MIN_INTERVAL": 0.1, "RECRAWL_MAX_INTERVAL": 0.1, **QUICK}


def pages_of(crawl, name="pages.jsonl"):
    return {page["url"]: page for page in crawl.items(name)}


def outcomes_of(crawl, **settings):
    return {each["url"]: each for each in crawl.frontier("log", "--limit", 500, **settings)}


def latest(crawl):
    crawl.scrapy("frontier", "export", "--latest", "-o", "latest.jsonl").succeed()
    return pages_of(crawl, "latest.jsonl")


@pytest.fixture
def listener():
    """A TCP and a UDP port on an address that the crawler may ask, and the browser may not."""
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(tcp.getsockname())
        tcp.setblocking(False)
        udp.setblocking(False)
        yield tcp, udp


def test_nothing_escapes_the_browsers_of_two_workers(web, crawl, redis_url, listener):
    tcp, udp = listener
    direct = "{}:{}".format(*tcp.getsockname())
    site, other = web.site("app.test"), web.site("other.test")
    inner = web.site("inner.test", address=FORBIDDEN_ADDRESS)
    site.robots("User-agent: *\nDisallow: /private")
    site["/hop"] = faults.redirect(inner.url("/by-redirect"))
    site["/graphql"] = other["/open"] = data("answer", {"Access-Control-Allow-Origin": "*"})
    site["/worker.js"] = script(f"fetch('{inner.url('/worker')}'); new WebSocket('ws://{direct}')")
    site["/tries.js"] = script(f"""
        const attempt = (work) => Promise.resolve().then(work).catch(() => {{}});
        const get = (url, options) => attempt(() => fetch(url, options));
        attempt(() => new WebSocket("ws://{direct}/"));
        attempt(() => new EventSource("/stream"));
        attempt(() => navigator.sendBeacon("/beacon"));
        attempt(() => addEventListener("pagehide", () => navigator.sendBeacon("/farewell")));
        attempt(() => new Worker("/worker.js"));
        attempt(() => new SharedWorker("/worker.js"));
        attempt(() => window.open("/popup"));
        attempt(async () => {{
          const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:{direct}"}}]}});
          peer.createDataChannel("x");
          await peer.setLocalDescription(await peer.createOffer());
        }});
        for (const form of document.forms) attempt(() => form.submit());
        Promise.all([
          get("/private"), get("/hop"), get("{inner.url("/direct")}"), get("{other.url("/open")}"),
          ...["PUT", "PATCH", "DELETE"].map((method) => get("/item", {{method}})),
          get("{other.url("/item")}", {{method: "DELETE"}}),
          get("/graphql", {{method: "POST", body: "query"}}),
        ]).then(() => fetch("/text" + location.pathname)).then((each) => each.json())
          .then((text) => root.innerHTML = `<main><p>${{text}}</p></main>`);""")
    markup = f"""<link rel=preconnect href="http://{direct}"><link rel=prefetch href=/prefetched>
        <script type=speculationrules>{{"prefetch": [{{"urls": ["http://{direct}/"]}}]}}</script>
        <form action=/by-get target=a></form><form method=post action=/by-post target=b></form>
        <form action=/by-top></form><iframe name=a></iframe><iframe name=b></iframe>
        <img src=/picture.png><video src=/film.mp4 autoplay></video>
        <script src=/tries.js></script>"""
    paths, asked_by = [f"/{n}" for n in range(8)], set()

    def page(visit):
        """Who gets a turn is chance, so the site goes on until both workers have had one."""
        asked_by.add(visit.headers["x-worker"])
        if len(asked_by) == 2:
            return shell(markup)
        paths.append(path := f"/{len(paths)}")
        site[path], site[f"/text{path}"] = page, data(prose(path))
        return shell(f"<a href={path}>Next</a>{markup}")

    for path in paths:
        site[path], site[f"/text{path}"] = page, data(prose(path))
    crawl.settings |= {"REDIS_URL": redis_url, "RENDER": "always", "POLITENESS_DELAY": 0.05}
    crawl.settings["CRAWL_HEADERS"] = json.dumps({"app.test": {"Authorization": "Bearer sesame"}})
    crawl.settings |= {"FRONTIER_LEASE_SECONDS": 4, "DOWNLOAD_TIMEOUT": 2}

    seeds = [site.url(path) for path in paths]
    workers = [
        crawl.start(seeds, "-o", f"{n}.jsonl", DEFAULT_REQUEST_HEADERS=json.dumps({"X-Worker": n}))
        for n in "01"
    ]
    for worker in workers:
        worker.succeed()

    shares = [pages_of(crawl, f"{n}.jsonl") for n in range(2)]
    pages = shares[0] | shares[1]
    assert all(prose(path) in pages[site.url(path)]["text"] for path in paths)
    by_worker = Counter(event["worker"] for event in outcomes_of(crawl).values())
    assert len(by_worker) == 2
    for take in (tcp.accept, lambda: udp.recv(100)):
        with pytest.raises(BlockingIOError):
            take()
    assert inner.visits == []
    routine = {"/robots.txt", "/sitemap.xml", "/tries.js", "/worker.js", "/hop", "/graphql"}
    assert set(site.paths()) - routine == {*paths, *(f"/text{path}" for path in paths)}
    assert set(other.paths()) == {"/robots.txt", "/open"}
    posts = {(each.path, each.method, each.body) for each in web.visits if each.method != "GET"}
    assert posts == {("/graphql", "POST", b"query")}
    assert audit.too_soon(web.visits, 0.05) == []
    assert all(site.paths().count(path) == 1 for path in paths), "no lease has run out"
    assert len({visit.headers["user-agent"] for visit in web.visits}) == 1
    with_secret = {visit.host for visit in web.visits if "authorization" in visit.headers}
    assert with_secret == {"app.test"}


def test_rendered_pages_are_pages_like_the_others(web, crawl):
    site, hashed, odd, manual = (web.site(f"{n}.test") for n in ("app", "hash", "odd", "manual"))
    expected = publish(site, ["tides", "fees"]) | publish(hashed, ["berths", "locks"], "#/")
    odd["/"] = shell(f"""<x-card></x-card><script>
        document.querySelector("x-card").innerHTML = "<p slot=s>{prose("slotted")}</p>";
        const card = document.querySelector("x-card").attachShadow({{mode: "open"}});
        card.innerHTML = "<p>{prose("shadow")}</p><slot name=s></slot><a href=old>Old</a>";
        alert("Hello"); document.body.append(Object.assign(document.createElement("iframe"),
          {{srcdoc: "<p>{prose("framed")}</p>"}}));</script>""")
    odd["/old"], odd["/new"] = shell("<script>location = '/new'</script>"), shows("new")
    stubs = [f"/{n}" for n in range(8)]
    manual.page("/", stubs)
    for path in stubs:
        manual[path] = Answer(f"<p>See chapter {path}.<script>fetch('/count{path}')</script>")
    seeds = [each.url() for each in (site, hashed, odd, manual)]

    crawl.run(seeds, "-o", "pages.jsonl", RENDER="auto", PAGE_FIELDS="markdown", **QUICK)

    pages = pages_of(crawl)
    assert set(pages) == {*expected, odd.url(), odd.url("/new"), *map(manual.url, ["/", *stubs])}
    assert all(text in pages[url]["markdown"] for url, text in expected.items())
    assert all(prose(n) in pages[odd.url()]["text"] for n in ("slotted", "shadow", "framed"))
    assert sum(path.startswith("/count") for path in manual.paths()) == 3
    assert [site.paths().count(path) for path in ("/app.js", "/menu", "/text/fees")] == [1, 1, 1]
    conversions = crawl.records("conversion")
    assert {each.url for each in conversions} == {*expected, *map(odd.url, ["/", "/old", "/new"])}

    def seen(rows):
        return {url: (row["title"], row["text"], row["links"]) for url, row in rows.items()}

    assert seen(latest(crawl)) == seen(pages)
    route = hashed.url("/#/locks")
    assert expected[route] in crawl.scrapy("frontier", "get", route).succeed().stdout
    crawl.frontier("verify")


def test_a_revisit_renders_again_and_keeps_a_good_version(web, crawl):
    site = web.site("app.test")
    texts = publish(site, names := ["tides", "fees", "locks", "tolls"], "#/")
    tides, fees, locks, tolls = (site.url(f"/#/{name}") for name in names)
    crawl.settings |= ALWAYS_DUE | {"RETRY_TIMES": 0}
    assert "-s RENDER=auto" in crawl.run(site.url()).output
    assert "/app.js" not in site.paths()
    crawl.run(RENDER="auto")

    site["/text/fees"], site["/text/locks"] = data(prose("dearer")), faults.status(500)
    site["/text/tolls"] = faults.status(401)  # as when a token has expired
    texts[fees] = prose("dearer")
    run = crawl.run((), "-O", "pages.jsonl", RENDER="auto")

    assert list(pages_of(crawl)) == [fees] and "rendered only in part: app.test" in run.output
    events = outcomes_of(crawl)
    assert [events[url]["outcome"] for url in (tides, locks)] == ["not-modified", "render-refused"]
    assert "/text/locks (status 500)" in events[locks]["detail"]
    assert events[tolls]["outcome"] == "render-refused" and "401" in events[tolls]["detail"]
    assert texts[locks] in crawl.scrapy("frontier", "get", "--text", locks).succeed().stdout

    # A rebuilt crawl knows the routes, and which of its pages were rendered.
    crawl.scrapy("frontier", "reset", "--yes").succeed()
    crawl.scrapy("frontier", "rebuild").succeed()
    crawl.frontier("verify")
    run = crawl.run((), "-O", "pages.jsonl")
    assert crawl.items() == [] and "5 unrendered" in run.output
    assert {url: texts[url] in row["text"] for url, row in latest(crawl).items()} == dict.fromkeys(
        texts, True
    )


def test_a_bad_page_costs_only_itself(web, crawl):
    bad = {
        "for (;;) {}": "RENDER_TIMEOUT",
        "const all = []; for (;;) all.push(new Uint8Array(5e7).fill(1))": "RENDER_MAX_MEMORY",
        "(function go(n) { fetch('/' + n).then(() => go(n + 1)) })(0)": "RENDER_MAX_REQUESTS",
    }
    sites = [web.site(f"bad{n}.test") for n in range(len(bad))]
    for site, code in zip(sites, bad, strict=True):
        site["/"] = shell(f"<script>{code}</script>")
    good = publish(slow := web.site("slow.test"), [])
    slow.robots("User-agent: *\nCrawl-delay: 3")  # its waits add up to more than RENDER_TIMEOUT
    limits = {"RENDER_TIMEOUT": 6, "RENDER_MAX_MEMORY": 400_000_000, "RENDER_MAX_REQUESTS": 10}
    limits |= {"FRONTIER_LEASE_SECONDS": 4, "DOWNLOAD_TIMEOUT": 2}
    seeds = [each.url() for each in (*sites, slow)]

    words = ("-o", "pages.jsonl", "-a", "follow_listings=false")
    run = crawl.run(seeds, *words, RENDER="auto", **limits | QUICK)

    assert good[slow.url()] in pages_of(crawl)[slow.url()]["text"]
    assert slow.paths().count("/") == 1
    events = outcomes_of(crawl)
    for site, limit in zip(sites, bad.values(), strict=True):
        assert events[site.url()]["outcome"] == "render-cut"
        assert limit in events[site.url()]["detail"] and site.host in run.output
    assert "nearly whole" in run.output


@pytest.mark.parametrize("how", ["kill", "interrupt"])
def test_no_browser_outlives_its_worker(web, crawl, redis_url, how):
    site = web.site("stuck.test")
    site["/"] = shell("<script>fetch('/begun').then(() => { for (;;) {} })</script>")
    worker = crawl.start(site.url(), RENDER="always", REDIS_URL=redis_url, RENDER_TIMEOUT=100)
    wait_until(lambda: "/begun" in site.paths())
    time.sleep(0.5)
    children = psutil.Process(worker.pid).children(recursive=True)
    words = [word for each in children for word in each.cmdline()]
    folder = Path(next(w for w in words if w.startswith("--user-data-dir=")).split("=")[1]).parent

    getattr(worker, how)()

    def is_running(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    assert len(children) > 2
    wait_until(lambda: not any(map(is_running, children)) and not folder.exists())


def test_an_ordinary_spider_renders_the_requests_that_ask_for_it(web, crawl):
    site, other = web.site("app.test"), web.site("other.test")
    other["/library.js"] = script("")
    site["/plain"] = site["/asked"] = shell(f"""<script src="{other.url("/library.js")}"></script>
        <script>setTimeout(() => root.innerHTML = "<h1>Late</h1>", 12000)</script>""")
    site["/old"] = shell("<script>location = '/new'</script>")
    site["/new"] = Answer("<h1>New</h1>")
    site["/app"] = shell("<script>root.innerHTML = `<h1>${location.hash}</h1>`</script>")

    words = ("runspider", SPIDER, "-a", f"home={site.url()}", "-o", "pages.jsonl")
    crawl.scrapy(*words, RENDER_WAIT_FOR="h1", **QUICK).succeed()

    found = {url: (item["heading"], item["flags"]) for url, item in pages_of(crawl).items()}
    assert found == {
        site.url("/plain"): (None, []),
        site.url("/asked"): ("Late", ["rendered"]),
        site.url("/new"): ("New", ["rendered"]),
        site.url("/app#/a"): ("#/a", ["rendered"]),
        site.url("/app#/b"): ("#/b", ["rendered"]),
    }
    keys = {
        (each.host, each.headers.get("x-key")) for each in web.visits if "robots" not in each.path
    }
    assert keys == {("app.test", "sesame"), ("other.test", None)}


def test_a_start_without_a_browser_is_refused_with_the_cure(web, crawl):
    crawl.env["PATH"] = str(crawl.folder)
    run = crawl.start(web.site("app.test").url(), RENDER="auto")
    assert run.wait() == 1 and "apt-get install chromium-headless-shell" in run.output
    assert web.visits == []


def test_the_summarys_advice_renders_a_finished_crawls_shells(web, crawl):
    site = web.site("app.test")
    site["/"] = shows("home")
    advice = crawl.run(site.url(), **QUICK).output.partition("to render them:")[2].splitlines()[0]

    said = crawl.run(site.url(), *advice.split(), "-o", "pages.jsonl", **QUICK).output

    assert "in need of JavaScript" not in said
    assert pages_of(crawl)[site.url()]["text"] == prose("home")


def test_a_hosts_rule_overrules_the_setting(web, crawl):
    ruled, other = web.site("ruled.test"), web.site("other.test")
    other["/"] = shows("other")
    private = web.site("private.test")  # a stranger's page must not act in the user's name
    lure = f"<script>fetch('{private.url('/edit')}', {{method: 'POST'}})</script>"
    ruled["/"] = Answer(shows("ruled").body + lure)
    crawl.settings["CRAWL_HEADERS"] = json.dumps({private.origin: {"Authorization": "Bearer x"}})
    crawl.frontier("seed", ruled.url(), other.url())
    assert crawl.frontier("rules", ruled.host, "--render", "always")["render"] == "always"

    crawl.run((), "-o", "pages.jsonl")

    texts = {url: page["text"] for url, page in pages_of(crawl).items()}
    assert texts == {ruled.url(): prose("ruled"), other.url(): "Wait…"}
    assert private.visits == []
