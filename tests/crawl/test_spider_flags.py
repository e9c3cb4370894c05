import pytest

from crawler_project.config import Config
from crawler_project.errors import SetupError
from crawler_project.spiders.web import WebSpider


def assignment(**arguments):
    spider = WebSpider(seeds="http://a.test/", **arguments)
    return spider.frontier_assignment("web", Config())


@pytest.mark.parametrize("word", ["false", "0", "no", "Off", "true", "1", "yes", "on"])
def test_every_flag_reads_the_same_words(word):
    read = assignment(follow_listings=word, recheck=word, requisites=word)
    is_set = word in ("true", "1", "yes", "on")
    assert (read.follow_sitemaps, read.recheck, read.hooks.requisites) == (is_set,) * 3


@pytest.mark.parametrize("name", ["follow", "follow_listings", "recheck", "requisites"])
def test_another_word_is_refused(name):
    with pytest.raises(SetupError, match=f"{name} is 'flase'; make it true or false"):
        assignment(**{name: "flase"})
