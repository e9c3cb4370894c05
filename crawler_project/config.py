"""Every setting: its type, its default and its check. docs/settings.md explains them."""

from __future__ import annotations

import contextlib
import ipaddress
import math
import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

from crawler_project import __version__
from crawler_project.errors import SetupError
from crawler_project.items import RenderMode
from crawler_project.parse import setting_kinds as kinds
from crawler_project.parse.dates import DAY_SECONDS
from crawler_project.parse.logins import HostHeaders
from crawler_project.parse.page.selectors import Selectors
from crawler_project.parse.redis_settings import redis_address
from crawler_project.parse.robots.file import product_name
from crawler_project.parse.setting_kinds import Kind, Slot
from crawler_project.policy.revisit import Limits
from crawler_project.policy.shapes import ShapeLimits
from crawler_project.policy.usage import PURPOSES

T = TypeVar("T")
Scope = Literal["domain", "host", "prefix", "all"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
Network = ipaddress.IPv4Network | ipaddress.IPv6Network
# What a lease needs beyond the download itself, for DNS and the address's clock.
LEASE_MARGIN_SECONDS = 1.0
TLS_VERSIONS = {  # by Scrapy's names
    "TLSv1.0": ssl.TLSVersion.TLSv1,
    "TLSv1.1": ssl.TLSVersion.TLSv1_1,
    "TLSv1.2": ssl.TLSVersion.TLSv1_2,
    "TLSv1.3": ssl.TLSVersion.TLSv1_3,
}


class BadSetting(SetupError):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


def _setting(kind: Kind, default: T, *, secret: bool = False) -> T:
    return field(default=default, metadata={"kind": kind}, repr=not secret)


@dataclass(frozen=True, kw_only=True)
class AwsSettings:
    """Scrapy's `AWS_*` settings. None leaves the choice to boto3."""

    access_key_id: str | None = None
    secret_access_key: str | None = field(default=None, repr=False)
    session_token: str | None = field(default=None, repr=False)
    endpoint_url: str | None = None
    region_name: str | None = None
    use_ssl: bool | None = None
    verify: bool | str | None = None


@dataclass(frozen=True, kw_only=True)
class Config:
    """A field's name in capitals is the setting's. None is no limit, or not set."""

    redis_url: str | None = _setting(kinds.REDIS_URL, None, secret=True)
    crawl_name: str | None = _setting(
        kinds.matching(r"[\w.-]{1,100}", "made of letters, digits, dots, - and _"), None
    )
    crawl_dir: Path = _setting(kinds.FOLDER, Path("crawl-data"))  # noqa: RUF009
    crawl_contact: str | None = _setting(kinds.HEADER_TEXT, None)
    crawl_rerun: str | None = _setting(kinds.choice("fresh", "resume"), None)
    crawl_resume_seconds: float | None = _setting(kinds.SECONDS, None)
    crawl_continuous: bool = _setting(kinds.FLAG, False)
    crawl_max_wait: float = _setting(kinds.SECONDS, 30.0)
    crawl_allowed_networks: tuple[Network, ...] = _setting(kinds.NETWORKS, ())
    crawl_content_types: tuple[str, ...] = _setting(kinds.MEDIA_TYPES, ())
    page_fields: tuple[str, ...] = _setting(kinds.FIELD_NAMES, ())
    page_content: str | None = _setting(kinds.SELECTOR, None)
    page_drop: str | None = _setting(kinds.SELECTOR, None)
    render: str = _setting(kinds.choice(*get_args(RenderMode)), "off")
    render_browser: str | None = _setting(Kind("a program", str), None)
    render_wait_for: str | None = _setting(Kind("a CSS selector", str), None)
    render_browsers: int = _setting(kinds.number(1, 256, whole=True), 4)
    render_timeout: float = _setting(kinds.SPAN, 20.0)
    render_max_requests: int = _setting(kinds.LIMIT, 300)
    render_max_memory: int = _setting(kinds.LIMIT, 1_000_000_000)
    crawl_log_events: int = _setting(kinds.LIMIT, 100_000)
    crawl_progress_seconds: float = _setting(kinds.SECONDS, 10.0)
    dns_servers: tuple[str, ...] = _setting(kinds.DNS_SERVERS, ())
    tls_verify: bool = _setting(kinds.FLAG, True)
    tls_ca_file: str | None = _setting(kinds.CERTIFICATE_FILE, None)
    crawl_headers: tuple[HostHeaders, ...] = _setting(kinds.HOST_HEADERS, (), secret=True)
    crawl_cookies_file: Path | None = _setting(kinds.FILE, None)  # noqa: RUF009
    crawl_signing_key: Path | None = _setting(kinds.KEY_FILE, None)  # noqa: RUF009
    crawl_signature_agent: str | None = _setting(kinds.HTTPS_ORIGIN, None)
    crawl_signature_form: str = _setting(kinds.choice("string", "dictionary"), "string")

    politeness_delay: float = _setting(kinds.DELAY, 1.0)
    politeness_delay_factor: float = _setting(kinds.SECONDS, 5.0)
    politeness_backoff: float = _setting(kinds.number(0, DAY_SECONDS, above=True), 2.0)
    politeness_ip_rate: float = _setting(kinds.number(0.001), 10.0)
    politeness_ip_concurrency: int = _setting(kinds.number(1, whole=True), 16)
    politeness_key: str | None = _setting(kinds.choice("host", "domain"), None)
    robotstxt_exempt_hosts: tuple[str, ...] = _setting(kinds.HOSTS, ())
    frontier_partitions: int | None = _setting(kinds.number(1, 4096, whole=True), None)
    frontier_db: str | None = _setting(
        kinds.matching(
            r"sqlite:///.+|postgres(ql)?://.*", "sqlite:///path or postgresql://user@host/db"
        ),
        None,
        secret=True,
    )
    frontier_hot_urls: int | None = _setting(kinds.number(1, 1000, whole=True), None)
    frontier_lease_seconds: float | None = _setting(kinds.number(1, DAY_SECONDS), None)

    budget_pages: int | None = _setting(kinds.LIMIT, None)
    budget_host_pages: int | None = _setting(kinds.LIMIT, None)
    budget_host_waiting: int | None = _setting(kinds.LIMIT, None)
    budget_domain_hosts: int | None = _setting(kinds.LIMIT, None)
    budget_domain_pages: int | None = _setting(kinds.LIMIT, None)
    budget_new_domains: int | None = _setting(kinds.LIMIT, None)
    links_obey_nofollow: bool = _setting(kinds.FLAG, True)
    crawl_purpose: str | None = _setting(kinds.choice(*PURPOSES), None)
    login_detection: bool = _setting(kinds.FLAG, True)
    challenge_detection: bool = _setting(kinds.FLAG, True)
    url_strip_parameters: tuple[str, ...] = _setting(kinds.list_of("parameter names", str), ())
    dedupe_mode: str = _setting(kinds.choice("near", "exact", "off"), "near")
    trap_learning: bool = _setting(kinds.FLAG, True)
    trap_max_segments: int = _setting(kinds.LIMIT, 15)
    trap_max_parameters: int = _setting(kinds.COUNT, 5)

    warc_store: str | None = _setting(
        kinds.matching(r"\w+://[^/].*|(?!\w+://).+", "a folder or s3://bucket/prefix"), None
    )
    warc_max_bytes: int = _setting(kinds.LIMIT, 1_000_000_000)
    warc_max_seconds: float = _setting(kinds.SPAN, 60.0)
    warc_orphan_seconds: float = _setting(kinds.number(2), 3600.0)
    warc_retention_days: float | None = _setting(kinds.SPAN, None)
    warc_min_free_bytes: int = _setting(kinds.COUNT, 256_000_000)

    recrawl_min_interval: float = _setting(kinds.SPAN, 3600.0)
    recrawl_first_interval: float = _setting(kinds.SPAN, DAY_SECONDS)
    recrawl_max_interval: float = _setting(kinds.number(0, 1e9, above=True), 90 * DAY_SECONDS)
    recrawl_share: float = _setting(kinds.number(0, 1), 0.5)
    recrawl_conditional: bool = _setting(kinds.FLAG, True)
    api_token: str | None = _setting(kinds.HEADER_TEXT, None, secret=True)

    # Scrapy's own, with our defaults.
    concurrent_requests: int = _setting(kinds.COUNT, 256)  # 0 is no limit
    download_timeout: float = _setting(kinds.number(0, DAY_SECONDS / 2, above=True), 30.0)
    download_maxsize: int = _setting(kinds.COUNT, 5 * 1024 * 1024)
    redirect_max_times: int = _setting(kinds.COUNT, 5)
    retry_times: int = _setting(kinds.COUNT, 3)
    depth_limit: int = _setting(kinds.COUNT, 1000)
    urllength_limit: int = _setting(kinds.COUNT, 2083)
    user_agent: str | None = _setting(kinds.HEADER_TEXT, None)
    robotstxt_user_agent: str | None = _setting(kinds.HEADER_TEXT, None)
    httpauth_user: str | None = _setting(kinds.TEXT, None, secret=True)
    httpauth_pass: str | None = _setting(kinds.TEXT, None, secret=True)
    httpauth_domain: str | None = _setting(kinds.DOMAIN, None)
    retry_enabled: bool = _setting(kinds.FLAG, True)
    redirect_enabled: bool = _setting(kinds.FLAG, True)
    compression_enabled: bool = _setting(kinds.FLAG, True)
    download_warnsize: int = _setting(kinds.COUNT, 32 * 1024 * 1024)
    dns_timeout: float = _setting(kinds.SPAN, 10.0)
    dnscache_size: int = _setting(kinds.COUNT, 100_000)
    download_verify_certificates: bool = _setting(kinds.FLAG, True)
    download_tls_min_version: str | None = _setting(kinds.choice(*TLS_VERSIONS), None)
    download_tls_max_version: str | None = _setting(kinds.choice(*TLS_VERSIONS), None)
    downloader_client_tls_ciphers: str | None = _setting(kinds.CIPHERS, None)
    download_slots: Mapping[str, Slot] = field(default_factory=dict, metadata={"kind": kinds.SLOTS})

    # A `FrontierSpider`'s Authorization and Cookie among DEFAULT_REQUEST_HEADERS.
    seed_headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    redis_options: Mapping[str, Any] = field(default_factory=dict, repr=False)  # for redis-py
    aws: AwsSettings = field(default_factory=AwsSettings)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Raises BadSetting. Where Scrapy's default was left alone, ours applies."""
        is_set = getattr(settings, "getpriority", settings.__contains__)
        values: dict[str, Any] = {"api_token": os.environ.get("API_TOKEN") or None}
        for each in fields(cls):
            name, kind = each.name.upper(), each.metadata.get("kind")
            value = settings.get(name)
            if kind and is_set(name) and value is not None and value != "":
                try:
                    values[each.name] = kind.read(value)
                except (ValueError, TypeError, AttributeError, OSError):
                    shown = repr(value) if each.repr else "not valid"
                    raise BadSetting(name, f"{name} is {shown}; make it {kind.wanted}.") from None
        values.setdefault("tls_verify", values.get("download_verify_certificates", True))
        if values.get("retry_enabled") is False:
            values["retry_times"] = 0
        if values.get("redirect_enabled") is False:
            values["redirect_max_times"] = 0
        return cls(**values | _redis_settings(settings), aws=_aws_settings(settings))

    def __post_init__(self) -> None:
        least = self.download_timeout + LEASE_MARGIN_SECONDS
        if self.lease_seconds < least:
            raise BadSetting(
                "FRONTIER_LEASE_SECONDS",
                f"FRONTIER_LEASE_SECONDS is {self.lease_seconds:g}, too short for a download of "
                f"DOWNLOAD_TIMEOUT {self.download_timeout:g} s; make it {least:g} or more.",
            )
        if (self.crawl_signing_key is None) != (self.crawl_signature_agent is None):
            raise BadSetting(
                "CRAWL_SIGNING_KEY" if self.crawl_signing_key else "CRAWL_SIGNATURE_AGENT",
                "Signing needs both CRAWL_SIGNING_KEY and CRAWL_SIGNATURE_AGENT; set the other.",
            )
        if self.recrawl_min_interval > self.recrawl_max_interval:
            raise BadSetting(
                "RECRAWL_MAX_INTERVAL"
                if self.recrawl_max_interval < 3600
                else "RECRAWL_MIN_INTERVAL",
                f"RECRAWL_MIN_INTERVAL ({self.recrawl_min_interval:g}) is above "
                f"RECRAWL_MAX_INTERVAL ({self.recrawl_max_interval:g}); change one of them.",
            )

    @property
    def lease_seconds(self) -> float:
        return self.frontier_lease_seconds or max(60.0, math.ceil(self.download_timeout + 30))

    @property
    def selectors(self) -> Selectors:
        return Selectors(self.page_content, self.page_drop)

    @property
    def agent(self) -> str:
        """The User-Agent header."""
        contact = f" (+{self.crawl_contact})" if self.crawl_contact else ""
        return self.user_agent or f"crawler_project/{__version__}{contact}"

    @property
    def robots_agent(self) -> str:
        return product_name(self.robotstxt_user_agent or self.agent)

    @property
    def shape_limits(self) -> ShapeLimits:
        return ShapeLimits(
            max_length=self.urllength_limit,
            max_segments=self.trap_max_segments,
            max_parameters=self.trap_max_parameters,
            max_depth=self.depth_limit,
        )

    @property
    def revisit_limits(self) -> Limits:
        least, most = self.recrawl_min_interval, self.recrawl_max_interval
        if self.warc_retention_days:  # a page must be stored and listed again before it expires
            most = min(most, self.warc_retention_days * DAY_SECONDS / 3)
            least = min(least, most)
        return Limits(least, min(max(self.recrawl_first_interval, least), most), most)


def _redis_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    for name in ("REDIS_PORT", "REDIS_DB"):
        if not str(value := settings.get(name) or 0).isdigit():
            raise BadSetting(name, f"{name} is {value!r}; make it a whole number.")
    try:
        url, options = redis_address(settings)
        return {"redis_url": url and kinds.REDIS_URL.read(url), "redis_options": options}
    except (ValueError, TypeError):
        message = "REDIS_PARAMS is not valid; make it a dict of arguments for redis.Redis."
        raise BadSetting("REDIS_PARAMS", message) from None


def _aws_settings(settings: Mapping[str, Any]) -> AwsSettings:
    values = {each.name: settings.get(f"AWS_{each.name.upper()}") for each in fields(AwsSettings)}
    for name in ("use_ssl", "verify"):
        with contextlib.suppress(ValueError):  # it is unset, or names a file of certificates
            values[name] = kinds.FLAG.read(values[name])
    return AwsSettings(**values)
