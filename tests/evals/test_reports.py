from datetime import UTC, datetime
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from evals.cases import History, Question, Turn
from evals.errors import EvalError
from evals.recall_results import AskedQuestion, compare, read_run, summarise
from evals.reports import html, terminal
from evals.systems.protocol import Retrieved

MARKUP = '<script>alert(1)</script><img src="x">[/bold]\x1b[2J'
NOW = datetime(2024, 1, 1, tzinfo=UTC)
HISTORY = History(
    id=MARKUP,
    turns=[
        Turn(id="a", time=NOW, text="The tram is yellow."),
        Turn(id="b", time=NOW, name=MARKUP, text=f"instead {MARKUP}"),
    ],
    questions=[
        Question(question=f"first {MARKUP}", category=MARKUP, evidence=["a"]),
        Question(question="second", category="v1.2", evidence=["b"]),
        Question(question="unanswerable", evidence=[]),
    ],
)


def run_of(*hits, cases="cases", degraded=()):
    """Each question gets one turn back, with a score."""
    trials = [
        AskedQuestion(HISTORY, question, Retrieved((id_,), 30, (score,), 5, degraded))
        for question, (id_, score) in zip(HISTORY.questions, hits, strict=True)
    ]
    return summarise(cases, "fast", {"memory-service": trials, "BM25 alone": trials})


HALF = (("b", 0.9), ("b", 0.6), ("a", 0.25))
WHOLE = (("a", 0.9), ("b", 0.6), ("a", 0.25))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_unanswerable_questions_count_towards_min_score_and_not_towards_recall():
    run = run_of(*WHOLE)
    assert (run.headline.mean, run.systems[0].overall.questions) == (100, 2)
    at = {t.min_score: (t.recall, t.silent) for t in run.thresholds}
    assert (at[0.2], at[0.3], at[0.6], at[0.7]) == ((100, 0), (100, 100), (100, 100), (50, 100))


def test_a_run_is_compared_with_an_earlier_ones_json(tmp_path):
    path = tmp_path / "recall.json"
    path.write_text(run_of(*WHOLE).model_dump_json())
    change = compare(read_run(path), run_of(*HALF))
    assert (change.shared, change.overall.mean, change.better) == (2, -50, [])
    assert change.categories == {MARKUP: -100, "v1.2": 0}

    path.write_text("{}")
    with pytest.raises(EvalError, match=r"not the recall\.json"):
        read_run(path)


def test_the_page_shows_a_miss_as_text_and_needs_no_other_file():
    run = run_of(*HALF, cases=MARKUP)
    page = Page(html.page(run, [HISTORY], compare(run_of(*WHOLE), run)))
    assert not page.tags & {"script", "img", "link"}
    assert not page.attributes & {"src", "href"}
    for shown in ("first <script>", "instead <script>", "The tram is yellow.", "-50.0"):
        assert shown in page.text


def test_the_chart_is_well_formed_with_labels_that_do_not_overlap():
    chart = ElementTree.fromstring(html.chart(run_of(*HALF, cases=MARKUP)))
    heights = {text.text: float(text.get("y")) for text in chart.findall(".//{*}text")}
    assert len(chart.findall(".//{*}polyline")) == 2
    assert abs(heights["memory-service"] - heights["BM25 alone"]) > 13


def test_the_terminal_gets_no_escape_codes_and_hears_of_degraded_answers(capsys):
    terminal.show_recall(run_of(*HALF, cases=MARKUP, degraded=("reranker",)), None)
    shown = capsys.readouterr().out
    assert "\x1b[2J" not in shown
    assert "[/bold]" in shown
    assert "3 answers were degraded" in shown
