import pytest

from tests.frontier.clocked import Clocked


@pytest.fixture
def make(redis_url):
    """Makes a frontier with a test clock, from settings."""
    made = []

    def make_frontier(scope="all", **settings):
        made.append(Clocked(redis_url, scope, **settings))
        return made[-1]

    yield make_frontier
    for frontier in made:
        frontier.close()


@pytest.fixture
def frontier(make):
    return make()
