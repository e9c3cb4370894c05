"""What is taken out of exchanges and of log lines."""

import logging
import pprint

import pytest
from scrapy import FormRequest, Request

from crawler_project.items import Exchange
from crawler_project.policy.masking import mask_exchange, mask_text, password_inputs
from crawler_project.policy.urls import BadUrl
from crawler_project.scheduler import forms
from crawler_project.worker import masked_log
from crawler_project.worker.masked_log import hide, mask_the_log

PART = '--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'


def posted(body, url="https://a.test/form"):
    head = b"POST /form HTTP/1.1\r\nHost: a.test\r\nContent-Length: %d\r\n\r\n" % len(body)
    exchange = Exchange(url=url, request_head=head, request_body=body.encode())
    masked = mask_exchange(exchange, is_own_request=True, has_session=True)
    assert b"Content-Length: %d\r\n\r\n" % len(masked.request_body) in masked.request_head
    return masked.request_body.decode()


@pytest.mark.parametrize(
    ("body", "stored"),
    [
        ("q=1&password=s3cret&page=2", "q=1&password=***&page=2"),
        ("a%5Bpassword%5D=s3cret", "a%5Bpassword%5D=***"),
        ("user=ann&word=s3cret", "user=ann&word=***"),
        ("u=ann&p=s3cret", "u=ann&p=***"),
        ('{"a": [{"pass": "s3cret", "n": 1}]}', '{"a": [{"pass": "***", "n": 1}]}'),
        ('{"password": "s3cret"', "***"),
        (
            PART % ("q", "1") + PART % ("pwd", "s3\r\ncret") + "--b--",
            PART % ("q", "1") + PART % ("pwd", "***") + "--b--",
        ),
        ("q=passport&passengers=2", "q=passport&passengers=2"),
        ('{"q":"x",  "page":2}', '{"q":"x",  "page":2}'),
    ],
)
def test_a_forms_password(body, stored):
    assert posted(body) == stored


@pytest.mark.parametrize("place", ["a.test/login", "a.test/api/userLogin", "a.test/anmelden"])
def test_all_that_is_sent_to_a_login_is_masked(place):
    assert posted("a=ann&b=s3cret", f"https://{place}") == "a=***&b=***"


def test_password_inputs():
    page = b'<input name="a"type="password"><input type=password><input data-type=password name=b>'
    assert password_inputs(page) == {"a", ""}


@pytest.mark.parametrize(
    ("query", "archived", "logged"),
    [
        ("enter?user=ann&word=s3cret", "enter?user=ann&word=***", None),
        ("?p=s3cret&u=ann", "?p=***&u=ann", None),
        ("login?a=ann&b=s3cret&next=/x", "login?a=***&b=***&next=/x", None),
        ("repos?user=ann&name=x", "repos?user=ann&name=x", "repos?user=ann&name=***"),
        ("a?user=ann&page_token=abc", "a?user=ann&page_token=abc", "a?user=ann&page_token=***"),
        ("anmelden?kurs=yoga", "anmelden?kurs=yoga", "anmelden?kurs=***"),
        ("posts?user=ann&p=2&sort=new", "posts?user=ann&p=2&sort=new", None),
        ("login-tips?word=x", "login-tips?word=x", None),
    ],
)
def test_a_form_in_a_query(query, archived, logged):
    exchange = Exchange(
        url=f"https://a.test/{query}",
        request_head=f"GET /{query} HTTP/1.1\r\n\r\n".encode(),
        headers=((b"Location", f"https://b.test/{query}".encode()),),
    )
    masked = mask_exchange(exchange, is_own_request=True, has_session=True)
    assert masked.url == f"https://a.test/{archived}"
    assert masked.request_head.decode() == f"GET /{archived} HTTP/1.1\r\n\r\n"
    assert masked.header(b"location").decode() == f"https://b.test/{archived}"
    assert mask_text(f"<GET {exchange.url}>") == f"<GET https://a.test/{logged or archived}>"


def test_headers_and_urls():
    exchange = Exchange(
        url="https://ann:s3cret@a.test/?password=s3cret&q=1",
        request_head=b"GET /?password=s3cret&q=1 HTTP/1.1\r\nX-Own: s3cret\r\nCookie: a=s3cret\r\n"
        b"Referer: https://a.test/?pwd=s3cret\r\nAccept: */*\r\n\r\n",
        secret_headers=(b"X-Own",),
        headers=((b"set-cookie", b"a=s3cret; Path=/"), (b"ETag", b"1")),
    )
    masked = mask_exchange(exchange, is_own_request=True, has_session=False)
    assert masked.url == "https://a.test/?password=***&q=1"
    assert masked.request_head == exchange.request_head.replace(b"a=s3", b"s3").replace(
        b"s3cret", b"***"
    )
    assert masked.headers == ((b"set-cookie", b"a=***; Path=/"), (b"ETag", b"1"))


def test_an_anonymous_answer_stays_as_it_came():
    head, headers = b"GET / HTTP/1.1\r\nCookie: a=1\r\n\r\n", ((b"Set-Cookie", b"a=2"),)
    exchange = Exchange(url="https://a.test/", request_head=head, headers=headers)
    masked = mask_exchange(exchange, is_own_request=False, has_session=False)
    assert masked.headers == headers and b"Cookie: ***\r\n" in masked.request_head


@pytest.mark.parametrize(
    "text",
    [
        "Crawled <GET https://ann:s3cret@a.test/> next",
        "Sending cookies to: <GET https://a.test/>\nCookie: sid=s3cret\nnext",
        str({b"Set-Cookie": [b"a=s3cret", b"b=s3cret"], b"Z": [b"next"]}),
        pprint.pformat({"HTTPAUTH_PASS": "it's s3cret " * 20, "Z": "next"}),
        pprint.pformat({"AWS_SECRET_ACCESS_KEY": "s3cret", "Z": "next"}),
    ],
)
def test_text(text):
    assert "s3cret" not in mask_text(text) and "next" in mask_text(text)


def test_a_known_secret_is_in_no_message_or_traceback(caplog):
    mask_the_log()
    hide(secret := "a-long-" + "t0ken")
    try:
        raise ValueError(secret)
    except ValueError:
        logging.getLogger("other").exception("With %s", secret)
    assert "With ***" in caplog.text and "ValueError: ***" in caplog.text
    assert secret not in caplog.text


def test_a_link_that_shares_a_name_with_a_login_box_keeps_its_value():
    page = b"<input type=password name=p><a href='/list?p=new%20books'>"

    def marked(request):
        forms.mark_passwords(request, password_inputs(page), page)
        return forms.secret_fields(request)

    queries = ("2", "new%20books", "s3cret")
    assert [marked(Request(f"http://a.test/list?p={q}")) for q in queries] == [(), (), ("p",)]
    assert marked(FormRequest("http://a.test/", formdata={"p": "123"})) == ("p",)


def test_a_password_input_of_any_length_is_not_queued_logged_or_passed_on():
    page, url = b"<input type=password name=x7>", "http://a.test/get?q=1&x7=t1ny"
    form, after = Request(url), Request("http://b.test/", headers={"Referer": url})
    forms.mark_passwords(form, password_inputs(page), page)
    forms.mask_referer(after, form)
    assert form.url == url and "t1ny" not in masked_log.masked(f"Crawled {form}")
    shown = forms.queued_address(form).url, after.headers["Referer"].decode()
    assert shown == ("http://a.test/get?q=1&x7=***",) * 2


def test_a_short_password_is_masked_only_as_a_whole_field():
    masked_log.hide_for_a_while("2", "z=2")
    others = "/shop?quiz=25&quiz=2&z=20&z=2.5"
    assert masked_log.masked(others) == others
    for line in (
        "<GET /?z={}>",
        "(referer: /?a=1&z={})",
        "'/?z={}&a=1'",
        "from /?z={}: 404",
        "/sso?to=%2F%3Fa%3D1%26z%3D{}%26b",
    ):
        assert masked_log.masked(line.format(2)) == line.format("***")
    head = b"GET /later HTTP/1.1\r\nReferer: http://a.test/?z=%s\r\n\r\n"
    sent = Exchange(url="http://a.test/later", request_head=head % b"2")
    kept = masked_log.masked_exchange(sent, is_own_request=True, has_session=False)
    assert kept.request_head == head % b"***"


def test_a_form_is_refused_if_the_url_that_would_be_sent_is_too_long():
    page = b"<input type=password name=x7>"
    form = FormRequest("http://a.test/", method="GET", formdata={"x7": "a" * 17_000})
    forms.mark_passwords(form, password_inputs(page), page)
    with pytest.raises(BadUrl, match="longer than"):
        forms.queued_address(form)


def test_a_site_cannot_make_the_secrets_pile_up():
    for number in range(1000):
        masked_log.hide_for_a_while(value := f"prefilled-{number:04}", f"p={value}")
    assert masked_log.masked("prefilled-0000 prefilled-0999") == "prefilled-0000 ***"
