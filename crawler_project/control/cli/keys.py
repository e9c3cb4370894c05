"""The verb `keys`."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from scrapy.settings import Settings

from crawler_project.config import Config
from crawler_project.control.cli.text import show
from crawler_project.control.cli.verb import option, verb
from crawler_project.control.errors import BadInput
from crawler_project.control.operations.inputs import check_range
from crawler_project.fetch.signing import DIRECTORY_PATH, Signer
from crawler_project.parse.dates import DAY_SECONDS
from crawler_project.parse.setting_kinds import HTTPS_ORIGIN


@verb(
    option("origin", nargs="?", metavar="ORIGIN", help="yours (default: CRAWL_SIGNATURE_AGENT)"),
    option(
        "--key", metavar="FILE", help="made if missing (default: CRAWL_SIGNING_KEY, or key.pem)"
    ),
    option(
        "-o", "--output", default="public", metavar="FOLDER", help="to publish (default: public)"
    ),
    option(
        "--days", type=int, default=365, help="that the directory's signature lasts (default: 365)"
    ),
)
def keys_verb(settings: Settings, options: Namespace) -> int:
    check_range("days", options.days, 1, 3650)
    try:
        origin = HTTPS_ORIGIN.read(options.origin or settings.get("CRAWL_SIGNATURE_AGENT") or "")
    except ValueError:
        raise BadInput("origin", f"Name where you publish it: {HTTPS_ORIGIN.wanted}.") from None
    path = Path(options.key or settings.get("CRAWL_SIGNING_KEY") or "key.pem").expanduser()
    folder = Path(options.output)
    if path.resolve().is_relative_to(folder.resolve()):
        raise BadInput("output", f"{folder} would publish the key {path}; choose another folder.")
    if is_new := not path.exists():
        _make_key(path)
    named = {"CRAWL_SIGNING_KEY": path, "CRAWL_SIGNATURE_AGENT": origin}
    signer = Signer.of(Config.from_settings(named))
    assert signer
    body, headers = signer.directory(int(options.days * DAY_SECONDS))
    file = folder / DIRECTORY_PATH.lstrip("/")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(body)
    url = origin + DIRECTORY_PATH
    lines = [
        f"{'Made' if is_new else 'Read'} the key {path}. Keep it secret.",
        f"Serve {file} as {url}, with these headers:",
        *(f"  {name}: {value}" for name, value in headers.items()),
        f"They hold for {options.days} days. Crawl with:",
        "  " + " ".join(f"-s {name}={value}" for name, value in named.items()),
    ]
    facts = {"key": str(path), "key_id": signer.key_id, "file": str(file), "url": url}
    show(options, facts | {"headers": headers}, "\n".join(lines))
    return 0


def _make_key(path: Path) -> None:
    pem = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(pem)
