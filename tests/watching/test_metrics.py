"""The metrics, as Prometheus's own parser reads them."""

import os
from unittest import mock

import pytest
from prometheus_client.parser import text_string_to_metric_families

from rolecall.client.admin import AdminClient
from rolecall_manager.web.metrics import exposition
from support.cluster import eventually
from support.model_server import call
from support.scripts import finish, script


def scrape(cluster):
    with mock.patch.dict(os.environ, cluster.environment, clear=True), AdminClient() as client:
        text = exposition(client).decode()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {
        (sample.name.removeprefix("rolecall_"), *sample.labels.values()): sample.value for sample in samples
    }


def test_the_metrics_follow_a_backlog_from_no_worker_to_its_end(new_cluster, model):
    replies = [call("read_file", path="missing").but(usage=(1000, 100)), finish().but(usage=(2000, 100))]
    model.respond = script(main=replies)
    cluster = new_cluster('[models."openai:scripted"]\nprice = { input = 10, output = 30 }')
    cluster.run("up", "--detach", "developer=0", "researcher=0", "tester=0", "reviewer=0")
    with cluster.client() as client:
        jobs = client.submit_batch([{"goal": "Read."}] * 3, mode="react", role="researcher", no_memory=True)
        eventually(lambda: scrape(cluster)["oldest_wait_seconds", "researcher"] > 0)
        waiting = scrape(cluster)
        cluster.run("scale", "researcher=1")
        client.wait(jobs, timeout=60)
    done = scrape(cluster)

    def of_role(samples, *names):
        return [samples[name, "researcher"] for name in names]

    assert of_role(waiting, "tasks_queued", "tasks_running", "slots", "workers") == [3, 0, 0, 0]
    assert of_role(done, "tasks_queued", "oldest_wait_seconds", "slots", "workers") == [0, 0, 8, 1]
    assert (waiting["jobs", "queued"], done["jobs", "queued"], done["jobs_ended_total", "succeeded"]) == (
        3,
        0,
        3,
    )
    assert of_role(done, "input_tokens_total", "output_tokens_total", "failed_tool_calls_total") == [
        9000,
        600,
        3,
    ]
    assert of_role(done, "tasks_finished_total", "tasks_failed_total") == [3, 0]
    assert done["cost_usd_total", "researcher"] == pytest.approx(0.108)
    assert of_role(done, "task_wait_seconds_count", "task_duration_seconds_count") == [3, 3]
    assert done["task_wait_seconds_sum", "researcher"] >= waiting["oldest_wait_seconds", "researcher"]
    assert (done["task_wait_seconds_bucket", "0.0625", "researcher"], done["managers",]) == (0, 1)
    assert done["model_calls_total", "tester"] == 0  # a series is there before its first event
