import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from rolecall.errors import InputError
from rolecall.memory import Memory
from rolecall.memory.chroma import Chroma
from rolecall.memory.word_index import WordIndex
from rolecall.protocol.memories import Entry
from support.redis_server import RedisServer

DAY = 86400
FACTS = [
    "The staging database runs PostgreSQL 15 on port 5433.",
    "Sourdough needs twelve hours to rise in a cold kitchen.",
    "Invoices go out on the first working day of each month.",
    "长江是中国最长的河流，全长约六千三百公里。",
    "公司的年会定在十二月，地点是杭州。",
]


def texts(hits):
    return [hit.entry.text for hit in hits]


@pytest.mark.parametrize(
    ("query", "place"),
    [
        ("Which port does the staging database use?", 0),
        ("5433", 0),
        ("How much time does leavened bread take when it is chilled?", 1),
        ("长江有多长？", 3),
        ("年会在哪里举行？", 4),
        ("数据库用的是哪个端口？", 0),
        ("Which is the longest river in China?", 3),
        ("Wann werden die Rechnungen jeden Monat verschickt?", 2),
    ],
)
def test_recall_gives_only_what_is_relevant_by_words_or_by_meaning(memory, query, place):
    memory.add(Entry(text=fact) for fact in FACTS)
    assert texts(memory.recall(query)) == [FACTS[place]]


@pytest.mark.parametrize("query", ["Who painted the Mona Lisa?", "如何训练一只小狗？", "?!"])
def test_on_another_subject_recall_is_silent_and_search_still_answers(memory, query):
    memory.add([Entry(text=FACTS[0]), Entry(text=FACTS[3])])
    assert memory.recall(query) == []
    scores = [hit.score for hit in memory.search(query)]
    assert len(scores) == 2 and 1 >= scores[0] >= scores[1] >= 0


def test_a_long_goal_recalls_a_short_fact(memory):
    memory.add(Entry(text=fact) for fact in FACTS)
    goal = (
        "Write a script that connects to the staging database, lists every table with its number of rows,"
        " and saves a report as CSV. It should retry when the connection drops, log its progress, take its"
        " options from the command line and come with unit tests and a short page of documentation."
    )
    assert texts(memory.recall(goal)) == [FACTS[0]]


def test_an_empty_memory_loads_no_model(chroma, settings):
    script = (
        "import sys; from rolecall.config import Settings; from rolecall.memory import Memory;"
        f"memory = Memory({chroma.url!r}, Settings(key_prefix={settings.key_prefix!r}));"
        "print(memory.recall('anything'), memory.standing(), memory.check()[:9],"
        " {'numpy', 'onnxruntime', 'tokenizers', 'sentencepiece', 'chromadb'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[] [] 0 entries set()\n"


def test_recall_keeps_to_the_project_and_to_what_has_none(memory):
    memory.add(Entry(text=FACTS[0] + f" ({name})", project=name) for name in (None, "shop", "blog"))
    assert {hit.entry.project for hit in memory.recall(FACTS[0], project="shop")} == {None, "shop"}
    assert {hit.entry.project for hit in memory.recall(FACTS[0])} == {None}
    assert len(memory.search(FACTS[0])) == 3


@pytest.mark.parametrize("others_in_scope", [0, 210])
def test_better_matches_outside_the_filter_do_not_crowd_out_one_inside(memory, others_in_scope):
    query = "staging database port"
    memory.add(Entry(text=f"staging database port {n}", tags={"team": "web"}) for n in range(60))
    memory.add(Entry(text=f"Lunch {n}", tags={"team": "数据"}) for n in range(others_in_scope))
    memory.add([Entry(text=FACTS[0], tags={"team": "数据", "more": "tags"})])
    assert texts(memory.recall(query, tags={"team": "数据"})) == [FACTS[0]]
    assert memory.search(query, tags={"team": "none"}) == []


def test_words_find_an_entry_that_vectors_cannot_tell_from_the_rest(memory):
    memory.add(Entry(text=f"订单{chr(0x9A00 + n)}{chr(0x9B00 + n)}已发货") for n in range(80))
    for n in (0, 40, 79):
        name = chr(0x9A00 + n) + chr(0x9B00 + n)
        assert texts(memory.search(name, 1)) == [f"订单{name}已发货"]


def test_of_two_good_matches_the_newer_comes_first_and_the_older_still_comes(memory):
    old, new = "The deploy window is on Monday.", "The deploy window is now on Thursday."
    memory.add([Entry(text=old, time=time.time() - 3000 * DAY), Entry(text=new)])
    assert texts(memory.search("deploy window")) == [old, new]
    assert texts(memory.recall("deploy window")) == [new, old]


def test_a_preference_reaches_every_job_that_it_applies_to(memory):
    sugar, _, _ = memory.add(
        [
            Entry(text="Never add sugar.", kind="preference", time=1),
            Entry(text="Write in French.", kind="preference", project="blog", time=2),
            Entry(text="Sugar is sweet.", kind="conclusion"),
        ]
    )
    assert memory.standing("shop") == memory.standing(None) == [sugar]
    assert [entry.text for entry in memory.standing("blog")] == ["Write in French.", "Never add sugar."]


def test_listing_is_newest_first_whatever_the_order_of_writing(memory):
    now = time.time()
    memory.add(
        Entry(text=str(age), time=now - age * DAY, tags={"odd": str(age % 2)}) for age in (5, 0, 400, 2, 31)
    )
    assert [entry.text for entry in memory.entries()] == ["0", "2", "5", "31", "400"]
    assert [entry.text for entry in memory.entries(limit=2)] == ["0", "2"]
    assert [entry.text for entry in memory.entries({"odd": "1"})] == ["5", "31"]
    assert [entry.text for entry in memory.since(now - 6 * DAY)] == ["0", "2", "5"]


def test_a_long_note_is_kept_word_for_word_and_writing_it_again_changes_nothing(memory):
    note = Entry(text="  The same line,\tagain.\r\n" * 200 + "The key is under the 花盆\0.\n", source="a.txt")
    stored = memory.add([note])
    assert len(stored) > 2 and "".join(entry.text for entry in stored) == note.text
    assert memory.add([note]) == stored == memory.entries()
    assert memory.search("Where is the key?")[0].entry == stored[-1]


def test_many_writers_at_once_lose_nothing(chroma, settings):
    def write(number):
        memory = Memory(chroma.url, settings)
        return memory.add([Entry(text=f"Ticket T{number} is closed."), Entry(text="All write this.")])[0]

    with ThreadPoolExecutor(8) as pool:
        written = list(pool.map(write, range(16)))
    memory = Memory(chroma.url, settings)
    assert len(memory.entries()) == 17
    assert [memory.search(f"T{number}", 1)[0].entry for number in range(16)] == written


def test_writers_in_many_processes_lose_no_word(chroma, settings, tmp_path):
    script = f"""
import sys
from functools import partial
from rolecall.memory import word_index
from rolecall.memory.chroma import Chroma
from rolecall.protocol.memories import Entry
from rolecall.store import Store
word_index.SLOTS = 1  # so that any two writers at once would collide
turn = partial(Store(sys.argv[1], "words").memories.turn, "words")
index = word_index.WordIndex(Chroma({chroma.url!r}, {settings.key_prefix!r}).open("words"), turn)
for number in range(15):
    index.add([Entry(text="ticket", id=f"{{sys.argv[2]}}-{{number}}")])
"""
    with RedisServer(tmp_path / "redis") as redis:
        writers = [subprocess.Popen([sys.executable, "-c", script, redis.url, name]) for name in "abc"]
        assert [writer.wait() for writer in writers] == [0, 0, 0]
    index = WordIndex(Chroma(chroma.url, settings.key_prefix).open("words"), nullcontext)
    assert index.postings(["ticket"])["ticket"].count == 45


def test_prefixes_keep_memories_apart_in_any_script(chroma, settings):
    ours, theirs = (Memory(chroma.url, settings.but(key_prefix=name + settings.key_prefix)) for name in "甲_")
    ours.add([Entry(text=FACTS[0])])
    assert (len(ours.entries()), theirs.entries()) == (1, [])


def test_odd_queries_are_answered_or_refused_clearly(memory):
    memory.add([Entry(text=FACTS[0])])
    assert memory.search(" \n") == []
    assert texts(memory.search("database \ud800 " * 100_000)) == [FACTS[0]]
    with pytest.raises(InputError, match="Ask for 1 to"):
        memory.search("database", 0)
