from crawler_project.items import Outcome
from crawler_project.worker.context import Context
from crawler_project.worker.visit import Visit


async def learn_from(context: Context, visit: Visit, outcome: Outcome) -> None:
    """Called for each attempt on a page, before its links are admitted."""
