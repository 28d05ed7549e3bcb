from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_service.text.dates import find_periods

WEDNESDAY = date(2024, 5, 15)


def days(text):
    found = (day for period in find_periods(text, WEDNESDAY) for day in period)
    return " ".join("open" if day in (date.min, date.max) else str(day) for day in found)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on 2023-03-01?", "2023-03-01 2023-03-01"),
        ("at 2023-03-01T09:00:00Z", "2023-03-01 2023-03-01"),
        ("on March 1st, 2023", "2023-03-01 2023-03-01"),
        ("the 3rd of June", "2023-06-03 2023-06-03"),
        ("am 10.01.2024", "2024-01-10 2024-01-10"),
        ("on 1/2/2024", "2024-02-01 2024-02-01 2024-01-02 2024-01-02"),
        ("我2023年3月5日去了哪里", "2023-03-05 2023-03-05"),
        ("in February", "2024-02-01 2024-02-29"),
        ("May 2022", "2022-05-01 2022-05-31"),
        ("in March last year", "2023-03-01 2023-03-31"),
        ("the last week of August 2023", "2023-08-22 2023-08-31"),
        ("in 2021", "2021-01-01 2021-12-31"),
        ("last summer", "2023-06-01 2023-08-31"),
        ("last spring", "2023-03-01 2023-05-31"),
        ("yesterday", "2024-05-14 2024-05-14"),
        ("the day before yesterday", "2024-05-13 2024-05-13"),
        ("last week", "2024-05-06 2024-05-12"),
        ("last weekend", "2024-05-11 2024-05-12"),
        ("last Wednesday", "2024-05-08 2024-05-08"),
        ("last month", "2024-04-01 2024-04-30"),
        ("two weeks ago", "2024-04-28 2024-05-04"),
        ("in the past 10 days", "2024-05-05 2024-05-15"),
        ("between 1 March and 9 April", "2024-03-01 2024-04-09"),
    ],
)
def test_reads_a_period(text, expected):
    assert days(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("since September", "2023-09-01 open"),
        ("Since last week?", "2024-05-06 open"),
        ("from March onwards", "2024-03-01 open"),
        ("after 2022", "2023-01-01 open"),
        ("before 2024-03-01", "open 2024-02-29"),
        ("prior to the 3rd of May", "open 2024-05-02"),
        ("until yesterday", "open 2024-05-14"),
        ("the week before 10 April 2023", "2023-04-03 2023-04-09"),
        ("on Friday before 10.01.2024", "2024-01-03 2024-01-09"),
        ("last week before dinner", "2024-05-06 2024-05-12"),
        ("two days after 10 April 2023", "2023-04-11 2023-04-12"),
        ("from March to June 2022", "2022-03-01 2022-06-30"),
        ("from November to February", "2023-11-01 2024-02-29"),
        ("since January until April", "2024-01-01 2024-04-30"),
        ("in January and April", "2024-01-01 2024-01-31 2024-04-01 2024-04-30"),
        ("after lunch yesterday", "2024-05-14 2024-05-14"),
    ],
)
def test_reads_a_range(text, expected):
    assert days(text) == expected


IN_OTHER_LANGUAGES = {
    "last week": "¿Qué hice la semana pasada?|Was war letzte Woche?|我上周去了哪里|先週何をした？"
    "|la semaine dernière|na semana passada|la scorsa settimana|vorige week|на прошлой неделе"
    "|지난주에 뭐 했지|geçen hafta|w zeszłym tygodniu|الأسبوع الماضي|पिछले हफ़्ते|minggu lalu"
    "|tuần trước|förra veckan|минулого тижня|上週",
    "yesterday": "Qu’ai-je mangé hier ?|ayer por la mañana|gestern Morgen|昨日の夜|कल|dün",
    "two weeks ago": "hace dos semanas|vor 2 Wochen|il y a deux semaines|两周前|２週間前|2주 전에"
    "|две недели назад|قبل أسبوعين|due settimane fa",
    "in March": "en marzo|im März|en mars|em março|a marzo|в марте|w marcu|mart ayında|三月份|3월에"
    "|मार्च में|في مارس|vào tháng 3",
    "5 March 2023": "el 5 de marzo de 2023|am 5. März 2023|5 марта 2023|2023년 3월 5일",
    "March last year": "去年三月|去年の3月",
    "since September": "desde septiembre|seit September|depuis septembre|с сентября|9月以来"
    "|9月から|9월부터|Eylül'den beri|sinds september",
    "since last month": "desde el mes pasado|seit letztem Monat|自从上个月",
    "before 2024-03-01": "antes del 2024-03-01|vor dem 01.03.2024|2024年3月1日之前|до 1 марта 2024",
    "between January and March": "entre enero y marzo|von Januar bis März"
    "|从1月到3月|1月から3月まで",
    "in the past 3 days": "en los últimos tres días|in den letzten 3 Tagen|最近三天",
    "last Monday": "el lunes pasado|lundi dernier|上周一",
    "last month": "o relatório do mês passado",
    "in 2021": "en 2021|в 2021 году|2021年",
}


@pytest.mark.parametrize(
    ("text", "english"),
    [(text, english) for english, texts in IN_OTHER_LANGUAGES.items() for text in texts.split("|")],
)
def test_other_languages_are_read_as_english_is(text, english):
    assert days(text) == days(english) != ""


@pytest.mark.parametrize(
    "text",
    [
        "May I march on?",
        "Is port 2024 open?",
        "version 1.2.2023.4",
        "It took a second in the sun",
        "What is in April's bag?",
        "it timed out after 2000 ms",
        "on 2023-02-30",
        "an essay of 2000 words",
        "a 2024 byte key",
        "This may be wrong, and may need work",
        "Is there life on Mars?",
        "el coche de Julio",
        "Non ci sono mai stato",
        "a sandwich with mayo",
        "Guten Morgen! Was ist hier los?",
        "Corro por la mañana",
        "目前天气怎么样，看一下周围",
        "내 일이 많아",
        "el puerto 2024",
        "13月",
    ],
)
def test_ordinary_words_and_numbers_are_no_dates(text):
    assert find_periods(text, WEDNESDAY) == []


WORDS = "last next this 999 0 31 years days ago weekend winter Feb 2024 of in between and end"
WORDS += " since before after to week hace dos días marzo desde 月 年 三 前 以来 ٣ 일 전"


@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=4)).map(" ".join), st.dates())
def test_any_text_on_any_day_gives_ordered_periods(text, today):
    assert all(first <= last for first, last in find_periods(text, today))
