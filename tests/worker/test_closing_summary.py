"""What the closing summary says of a run that ends with URLs left."""

from crawler_project.frontier.messages import Survey
from crawler_project.policy.run_verdict import Run, judge_run
from crawler_project.worker.process.progress import Summary


def summary(run, **facts):
    """Three URLs wait, and a dead worker has leased a fourth."""
    survey = Survey({"waiting": 3, "fetched": 2}, 1, 0, 0, 0, 0.0, 0.0, False, (0,))
    verdict = judge_run({f"left/{cause}": n for cause, n in survey.left.items()}, run)
    nothing = {"pages": 0, "outcomes": {}, "refused": {}, "costs": [], "archive": None}
    nothing |= {"stored_files": 0, "stored_bytes": 0, "unstored_files": 0}
    facts |= {"finished": run.has_ended, "verdict": verdict, "survey": survey}
    return Summary(crawl="job", seconds=1.0, **nothing, **facts).text()


def test_a_job_that_closes_itself_counts_what_is_left_once_and_gets_no_advice():
    text = summary(Run(is_ordinary=True, has_closed_itself=True), is_temporary=False)
    assert text.splitlines()[1:] == [
        "  Left      4 URLs waiting when the run ended",
        "  Verdict   whole: 4 URLs left out by a choice or a named guess",
    ]


def test_after_a_stop_the_verdict_says_that_the_rest_waits():
    counts = {"ended/fetched": 2, "refused/deny": 1, "left/waiting": 3, "left/errors": 1}
    assert judge_run(counts, Run(is_ordinary=False, has_ended=False)).lines == [
        "stopped, whole so far: 2 requests delivered; 1 link left out by a choice or a named "
        "guess; 4 URLs waiting for the next run"
    ]
    removed = Run(is_ordinary=False, has_ended=False, is_temporary=True)
    assert judge_run(counts, removed).lines[0].endswith("; 4 URLs not fetched")


def test_only_a_crawl_that_is_kept_can_go_on():
    stopped = Run(is_ordinary=False, has_ended=False)
    assert "run the same command" in summary(stopped, is_temporary=False)
    assert "run the same command" not in summary(stopped, is_temporary=True)
