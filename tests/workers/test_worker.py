import os
import queue
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from npu_workbench.api import models
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Stage, Step
from npu_workbench.project.project import Project
from npu_workbench.project.sources import open_source
from npu_workbench.workers.worker import News, Worker, WorkerError

SINE = open_source("example:sine", None)


def endless(report):
    while True:
        report(None)
        time.sleep(0.01)


@pytest.fixture
def replies():
    return queue.Queue()


@pytest.fixture
def worker(replies):
    worker = Worker(replies.put, models.warm_up)
    yield worker
    worker.kill()


def await_reply(replies, ticket, news):
    while True:
        reply = replies.get(timeout=120)
        if (reply.ticket, reply.news) == (ticket, news):
            return reply.content


def test_bad_input_comes_back_as_it_was_raised(worker, replies):
    ticket = worker.submit("a", partial(models.inspect, Project(Path("absent.onnx"), "am67a")))
    error = await_reply(replies, ticket, News.FAILURE)
    assert isinstance(error, InputError)
    assert "absent.onnx" in str(error)


def hurried(report):
    for done in range(10_001):
        report(Step(Stage.QUANTIZE, done / 10_000))


def test_progress_is_thinned_but_keeps_its_ends(worker, replies):
    worker.submit("a", hurried)
    shares = []
    while (reply := replies.get(timeout=120)).news is News.UPDATE or reply.ticket == 0:
        shares += [reply.content.share] if reply.ticket else []
    assert (shares[0], shares[-1]) == (0, 1)
    assert len(shares) < 1000


def test_a_newer_job_takes_over_its_lane_in_the_same_process(worker, replies):
    await_reply(replies, worker.submit("a", endless), News.UPDATE)
    process = worker.process_id
    inspection = await_reply(
        replies, worker.submit("a", partial(models.inspect, SINE)), News.RESULT
    )
    assert (len(inspection.nodes), worker.process_id) == (5, process)


def test_a_dead_worker_fails_its_jobs_and_is_replaced(worker, replies):
    await_reply(replies, worker.submit("a", endless), News.UPDATE)
    waiting = worker.submit("b", partial(models.inspect, SINE))
    os.kill(worker.process_id, 9)
    assert isinstance(await_reply(replies, waiting, News.FAILURE), WorkerError)
    assert await_reply(replies, worker.submit("b", partial(models.inspect, SINE)), News.RESULT)


def test_a_busy_worker_does_not_outlive_its_parent():
    script = """
import os, queue
from npu_workbench.api.models import warm_up
from npu_workbench.workers.worker import Worker
from tests.workers.test_worker import endless
replies = queue.Queue()
ticket = Worker(replies.put, warm_up).submit("a", endless)
while replies.get().ticket != ticket: pass
os._exit(7)
"""
    # The worker inherits the captured output, so this returns only once it has gone too.
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert ended.returncode == 7
