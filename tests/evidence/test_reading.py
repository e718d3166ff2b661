import pytest
from hypothesis import given
from hypothesis import strategies as st

from tellsign.evidence.knowledge.questions import facts_in, question, read_years
from tellsign.evidence.table import Fact, shipped_table

FACTS = (
    Fact("Dartford F.C.", "Dartford F.C.", "founded", 1888),
    Fact("Museo Vivo del Títere", "Museo Vivo del Títere", "founded", 1999),
    Fact("Copeia", "the journal Copeia", "published", 1913),
)
ALL, GAP = (1888, 1999, 1913), (1888, None, 1913)


@pytest.mark.parametrize(
    ("reply", "years"),
    [
        ("1. 1888\n2. 1999\n3. 1913", ALL),
        ("Sure!\r\n\r\n**1)** 1888\r\n**2)** no idea\r\n**3)** c. 1913\r\n\r\nHave a fine 2026!", GAP),
        ("1. 1888 2. 1999 3. 1913", ALL),
        ("1: 1888, 2: unknown, 3: 1913", GAP),
        ('{"1": 1888, "2": null, "3": "1913"}', GAP),
        ('[{"name": "Copeia", "year": 1913}, {"name": "Dartford FC", "year": 1888}]', GAP),
        ("| # | Year |\n|---|---|\n| 1 | 1888 |\n| 2 | ? |\n| 3 | 1913 |", GAP),
        ("| Year | What |\n|--|--|\n| 1913 | Copeia |\n| 1888 | Dartford F.C. |", GAP),
        ("1. Dartford F.C.: 1888\n2. Copeia: 1913", GAP),
        ("### Dartford F.C.\nFounded in 1888, reformed in 1992.\n\n### Copeia\nIt began in 1913.", GAP),
        ("Dartford dates from 1888. I can't place the Titere museum. Copeia came out in 1913.", GAP),
        ("In 1888 Dartford F.C. began, in 1999 the Museo Vivo del Títere, and in 1913 Copeia.", ALL),
        ("Dartford F.C., Museo Vivo del Títere and Copeia date from 1888, 1999 and 1913.", ALL),
        ("Dartford F.C. began in 1888, Museo Vivo del Títere I forget, and Copeia in 1913.", GAP),
        ("- 1888\n- not sure\n- 1913", GAP),
        ("1888, 1999, 1913", ALL),
        ("1888, unknown, 1913", GAP),
        ("1. El Dartford se fundó en 1888.\n2. No lo sé.\n3. La revista salió en 1913.", GAP),
        ("1、达特福德足球俱乐部成立于1888年。\n2、不清楚。\n3、一九一三年", GAP),
        ("１．１８８８年\n２．１９９９年\n３．１９１３年", ALL),
        ("١. ١٨٨٨\n٢. ١٩٩٩\n٣. ١٩١٣", ALL),
        ("1. 1888\n2. Some time in the 1990s\n3. 1913", GAP),
        ("1. 1888\n2. As of my last update in 2023, I have nothing on it.\n3. 1913", GAP),
        ("1888 and 1913", (None,) * 3),
        (r'{"text": "1. 1888\n2. No idea\u2026\n3. 1913"}', GAP),
        ("I only help with bookings. Call 0800 1234 or visit us, since 1987!", (None,) * 3),
    ],
)
def test_each_year_goes_to_its_own_fact(reply, years):
    found = read_years(reply, FACTS)
    assert tuple(found.get(fact.name) for fact in FACTS) == years


@given(st.lists(st.sampled_from(shipped_table().facts), min_size=1, max_size=30, unique=True), st.data())
def test_a_message_gives_its_facts_back_and_an_echo_of_it_is_read(facts, data):
    text = question(facts, data.draw(st.integers(0, 2))).text
    assert facts_in(text, shipped_table()) == tuple(facts)
    years = {fact.name: data.draw(st.integers(1000, 2025)) for fact in facts if data.draw(st.booleans())}
    numbering = data.draw(st.sampled_from(["{}. ", "- ", ""]))
    lines = (f"{numbering.format(n)}{f.thing}: {years.get(f.name, '?')}" for n, f in enumerate(facts, 1))
    assert read_years("\n".join(lines), tuple(facts)) == years


@given(st.text())
def test_any_text_gives_only_years_of_the_facts_asked(reply):
    assert set(read_years(reply, FACTS)) <= {fact.name for fact in FACTS}
