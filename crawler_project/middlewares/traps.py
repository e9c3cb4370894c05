from crawler_project.middlewares.base import SchedulerPart


class TrapMiddleware(SchedulerPart):
    """Applies what has been learned of a host's URL patterns."""
