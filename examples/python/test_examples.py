"""Tests the three examples with no model. Run `pytest` in this folder."""

import subprocess
import sys

import chat_app
import fan_out
from fastapi.testclient import TestClient
from support_agent import Reply, support

from rolecall import Client
from rolecall.testing import call


def test_a_customer_sees_only_their_own_orders_and_is_remembered(scripted_model):
    scripted_model.expect(
        call("orders"), Reply(text="It left on Monday."), Reply(text="Hi."), Reply(text="Hi.")
    )
    with Client(roles=[support]) as client:
        job = client.submit("From now on, call me Captain. Where is my kettle?", role="support", user="ann")
        assert job.wait(60).output == Reply(text="It left on Monday.")
        for user in ("ann", "bob"):
            client.submit("Hello again.", role="support", user=user).wait(60)
    _, lookup, anns, bobs = scripted_model.requests
    assert ("kettle" in lookup.last, "lamp" in lookup.last) == (True, False)
    assert ("Captain" in anns.text, "Captain" in bobs.text) == (True, False)


def test_each_city_gets_a_guide(scripted_model):
    trip = fan_out.Trip(sights={"Oslo": "The opera", "Bergen": "The wharf"}, best_city="Bergen")
    scripted_model.expect(list(trip.sights), role="scout")
    for city, sight in trip.sights.items():
        scripted_model.expect(sight, role="guide", containing=f"Look into {city}.")
    scripted_model.expect(trip, role="manager", containing="The wharf")
    printed = subprocess.check_output([sys.executable, fan_out.__file__, "A week in Norway"], text=True)
    assert printed == f"{trip!r}\n"


def test_only_the_hosts_words_are_streamed(scripted_model):
    subtasks = [{"role": "historian", "instruction": "When was Bergen founded?"}]
    scripted_model.expect(call("delegate", subtasks=subtasks), role="host")
    scripted_model.expect("In 1070, by Olaf III.", role="historian")
    scripted_model.expect("Bergen dates from 1070.", role="host", containing="Olaf III")
    with TestClient(chat_app.app) as web:
        response = web.post("/ask", params={"question": "How old is Bergen?"})
    assert response.text.strip() == "Bergen dates from 1070."
