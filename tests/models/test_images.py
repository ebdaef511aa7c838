"""A tool's images reach a model that can see, and are left out for one that cannot."""

from dataclasses import replace

import pytest

from rolecall.images import Image
from support.model_server import call, http_error, say
from support.sample_documents import picture
from support.sdk_checks import CHECKS

IMAGE = Image(picture())


def with_an_image(conversation):
    conversation.step(call("read_file", path="a.png") + call("read_file", path="b.txt"))
    *earlier, first, second = conversation.request.turns
    conversation.request = replace(
        conversation.request, turns=(*earlier, replace(first, images=(IMAGE,)), second)
    )
    return conversation


def test_an_image_follows_the_results_in_a_form_that_the_providers_sdk_knows(any_api, server):
    server.shown["capabilities"] = ["tools", "vision"]
    with_an_image(any_api).step(say("Red."))
    any_api.step(say("Still red."))
    for request in server.requests[1:]:
        CHECKS[request.protocol](request.body)
        assert request.raw.count(IMAGE.base64.encode()) == 1


def test_a_model_that_writes_its_calls_as_text_sees_it_too(talk_to, server):
    with_an_image(talk_to("openai:m", actions="schema")).ask(say("Red."))
    assert IMAGE.url in server.requests[-1].raw.decode()


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "Invalid content type. image_url is only supported by certain models."),
        (404, "No endpoints found that support image input"),
        (
            500,
            "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj",
        ),
    ],
)
def test_a_server_that_refuses_images_is_asked_again_without_and_the_model_is_told(openai, status, words):
    reply = with_an_image(openai).ask(http_error(status, words), say("I cannot see."))
    assert reply.adaptations == ("takes no images, so they are left out",)
    assert ("image_url" in str(openai.sent), "you cannot see images" in str(openai.sent)) == (False, True)


def test_ollama_gets_no_image_for_a_model_without_vision(ollama):
    with_an_image(ollama).ask(say("I cannot see."))
    assert not any("images" in message for message in ollama.sent["messages"])
