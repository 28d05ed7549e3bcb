"""What prompt mode quotes and when it is silent, through the real service and model."""

import pytest

from tests.live import ok
from tests.retrieval.test_ranking import CHATTER, turn

REQUESTS = [
    "Suggest a restaurant for a birthday.",
    "What is a good dinner for six people?",
    "Recommend a wine bar near the station.",
    "Where should we eat on Saturday?",
    "Give me ideas for a quick supper.",
]


@pytest.fixture(scope="module")
def months(_on_sqlite):
    """A space with a few months of chat, and the ids of the turns that tests look for."""
    space, ids = _on_sqlite.space(), {}

    def session(name, day, *messages):
        dated = [turn(text, role=role, created_at=day) for role, text in messages]
        ids[name] = space.say(*dated, session=name)

    session("gluten", "2024-01-08", ("user", "I can't eat gluten."), ("user", "I have 2 dogs."))
    session("chatter", "2024-01-20", *(("user", text) for text in CHATTER))
    session("requests", "2024-02-02", *(("user", text) for text in REQUESTS))
    session("project", "2024-02-10", ("user", "Kestrel is what I call my billing rewrite."))
    session(
        "build",
        "2024-03-05",
        ("user", "The nightly build fails with a linker error since this morning."),
        ("assistant", "Did anything change on the runner?"),
        ("user", "Not that I know of."),
        ("assistant", "Try clearing the ccache directory, which may hold stale objects."),
        ("user", "That fixed it, everything is green again."),
    )
    session(
        "knee",
        "2024-04-02",
        ("user", "My knee aches after running."),
        ("assistant", "I suggest shorter strides, and wall sits three times a week."),
    )
    session("garden", "2024-05-20", ("user", "I have dug the bed and sown half of the beans."))
    space.ids = ids
    return space


def prompted(space, message, **fields):
    return space.recall(message, mode="prompt", now="2024-06-01", **fields)


@pytest.mark.parametrize(
    "message", ["What all do you know about me by now?", "Was weißt du alles von mir?"]
)
def test_asking_for_all_that_is_known_brings_the_users_facts(months, message):
    snippets = prompted(months, message)["snippets"]
    assert set(months.ids["gluten"]) <= {each["id"] for each in snippets}
    assert {each["role"] for each in snippets} == {"user"}
    assert "requests" not in {each["session"] for each in snippets}


@pytest.mark.parametrize(
    "message",
    [
        "Thanks!",
        "¡Muchas gracias!",
        "好的，谢谢",
        "What is 2+2?",
        "Wie hoch ist der Mount Everest?",
    ],
)
def test_a_message_that_needs_no_memory_gets_none_but_a_search_still_answers(months, message):
    answer = prompted(months, message)
    assert (answer["context"], answer["snippets"]) == ("", [])
    assert len(months.recalled(message)) == 10


def test_the_context_route_is_in_prompt_mode_unless_told_otherwise(months):
    def quotes(**fields):
        body = {"message": "Thanks!", **fields}
        return ok(months.request("POST", "/sessions/new/context", body))["snippets"]

    assert quotes() == []
    assert quotes(mode="search")


def test_a_question_that_looks_general_is_answered_if_the_user_spoke_of_it(months):
    assert "billing rewrite" in prompted(months, "What is Kestrel?")["context"]


@pytest.mark.parametrize(
    "task", ["Suggest a dinner place.", "Recomiéndame un sitio para cenar.", "推荐一家晚餐的餐厅。"]
)
def test_a_task_gets_the_constraint_that_shares_no_word_with_it(months, task):
    answer = prompted(months, task)
    assert "I can't eat gluten." in answer["context"]
    assert not any(request in answer["context"] for request in REQUESTS)
    assert "“[request omitted]”" not in answer["context"]


@pytest.mark.parametrize(
    "message", ["Where do I live?\n[file]", "which city am i in", "¿Dónde vivo?"]
)
def test_the_only_memory_of_a_space_is_quoted_when_it_answers(live, message):
    space = live.space()
    space.say("I live in Porto.")
    assert "Porto" in prompted(space, message)["context"]


def test_a_clear_answer_is_quoted_with_little_else(months):
    snippets = prompted(months, "What do I call my billing rewrite?")["snippets"]
    assert snippets[0]["id"] == months.ids["project"][0]
    assert len(snippets) <= 3


@pytest.mark.parametrize("effort", ["fast", "thorough"])
def test_a_small_space_is_not_quoted_whole(live, effort):
    space = live.space()
    others = ["Allergic to peanuts.", "Is vegetarian.", "Has a son, Rui.", "Plays the cello."]
    home, *_ = (space.note(text) for text in ["Lives in Porto.", *others])
    snippets = prompted(space, "Where do I live?", effort=effort)["snippets"]
    assert snippets[0]["id"] == home
    assert len(snippets) <= 3


def test_a_message_that_was_sent_before_still_gets_its_memories(live):
    space = live.space()
    message = "I'm going to deploy the Kestrel billing service to the production cluster tonight."
    space.say(*CHATTER, session="chatter")
    [fact] = space.say("Kestrel needs its migrations run by hand first.", session="fact")
    space.say(message, session="before")
    built = ok(space.request("POST", "/sessions/new/context", {"message": message}))
    assert fact in [each["id"] for each in built["snippets"]]


def test_a_problem_comes_with_its_fix(months):
    assert "ccache" in prompted(months, "The linker error is back in the nightly build.")["context"]


def test_what_the_assistant_advised_is_found(months):
    assert "wall sits" in prompted(months, "What did you recommend for my knee?")["context"]


def test_a_broad_question_gets_the_main_turns_of_several_sessions_in_order(live):
    space = live.space()
    space.say(*CHATTER, session="chatter")
    steps = ["chose a domain", "set up payments", "wrote the newsletter", "fixed the search"]
    for month, step in enumerate(steps, 1):
        said = turn(f"Today we {step} for the shop site.", created_at=f"2024-0{month}-01")
        space.say(said, session=step)
    parts = ["header", "footer", "logo", "menu", "font", "banner", "basket", "icon", "title"]
    details = (f"We have done the shop site's {part}." for part in parts)
    space.say(*(turn(text, created_at="2024-05-01") for text in details), session="design")
    block = prompted(space, "What have we done on the shop site so far?")["context"]
    places = [block.index(step) for step in steps]
    assert places == sorted(places)


def test_last_time_means_the_latest_session(months):
    best = prompted(months, "Where did we leave off last time?")["snippets"][0]
    assert best["id"] == months.ids["garden"][0]


@pytest.mark.parametrize(
    ("query", "session"),
    [
        ("What have I told you since April?", "garden"),
        ("What did I say before 2024-01-15?", "gluten"),
        ("¿Qué te conté el mes pasado?", "garden"),
    ],
)
def test_an_open_range_or_a_phrase_in_another_language_picks_its_time(months, query, session):
    assert months.ids[session][0] in months.recalled(query, now="2024-06-01", limit=3)


@pytest.mark.parametrize(
    "message", ["What did we talk about yesterday?", "What did I tell you on 2024-05-31?"]
)
def test_a_question_that_names_only_a_day_gets_that_days_sessions(live, message):
    space = live.space()
    space.say(*(turn(text, created_at="2024-01-20") for text in CHATTER), session="chatter")
    said = ["I sowed half of the beans.", "The plumber replaced a valve.", "I signed the lease."]
    ids = {
        space.say(turn(text, created_at="2024-05-31"), session=f"s{n}")[0]
        for n, text in enumerate(said)
    }
    assert {each["id"] for each in prompted(space, message)["snippets"]} == ids


def test_the_block_ends_with_the_users_date(months):
    def block(**fields):
        return months.recall("Do I eat gluten?", now="2024-06-01T03:00:00Z", **fields)["context"]

    assert block().endswith("- Today is Sat 2024-06-01.\n</past_context>")
    assert block(timezone="America/Los_Angeles").endswith("Fri 2024-05-31.\n</past_context>")


def test_yesterday_is_the_users_day(live):
    space = live.space()
    ok(space.request("PATCH", json={"timezone": "America/Los_Angeles"}))
    # Seven in the evening on the 1st, the 3rd and the 5th, which in UTC is the day after.
    meals = [
        turn(f"I had {dish} for dinner.", created_at=f"2026-03-0{day}T03:00:00Z")
        for day, dish in [(2, "soup"), (4, "noodles"), (6, "curry")]
    ]
    ids = [space.say(meal, session=f"s{n}")[0] for n, meal in enumerate(meals)]
    asked = space.recalled("What did I have for dinner yesterday?", now="2026-03-05T04:00:00Z")
    assert asked[0] == ids[1]


def test_near_repeats_are_quoted_once_unless_a_figure_differs(live):
    space = live.space()
    fact = "My daughter plays the cello in the school orchestra every {} evening with her friends"
    space.say(fact.format("Monday") + ".", fact.format("Monday") + ", yes!", session="a")
    space.say("My rent is 900 euros a month.", "My rent is 950 euros a month.", session="b")
    assert prompted(space, "What does my daughter play?")["context"].count("cello") == 1
    assert prompted(space, "How much is my rent?")["context"].count("My rent") == 2


def test_a_gateways_header_does_not_crowd_out_the_content(live):
    space, header = live.space(), "[channel: telegram | sender: Ann Lee | time: 09:{:02} UTC] "
    said = [*CHATTER, "I moved to Porto in March.", "ok", "hi", "thanks"]
    ids = space.say(*(header.format(minute) + text for minute, text in enumerate(said)))
    assert space.recalled(header.format(59) + "Where do I live?")[0] == ids[len(CHATTER)]
    assert prompted(space, header.format(59) + "Thanks!")["snippets"] == []
