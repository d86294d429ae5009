"""The console, in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect

from gateway_support import Wire
from harness import eventually, free_port
from harness.process import HOST
from http_support import Api

pytestmark = [pytest.mark.engines("postgres"), pytest.mark.xdist_group("console")]

BIG = "9007199254740993"  # A double would make it ...992.
MARKUP = "<img src=x onerror=alert(1)>"
HIDDEN = {"person": {"exclude": ["ssn"]}}


@pytest.fixture
def people(database):
    database.run(
        """CREATE TABLE person (id bigint PRIMARY KEY, name text, owes numeric(22, 2), ssn text,
                                CONSTRAINT solvent CHECK (owes >= 0))""",
        "ALTER TABLE person REPLICA IDENTITY FULL",
        f"INSERT INTO person VALUES ({BIG}, '{MARKUP}', 12345678901234567890.10, 'top-secret')",
    )
    return database


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def figure(within, label):
    return within.locator(f"dt:text-is('{label}') + dd")


def is_drawn(canvas):
    """Whether it has a bar or a line, which unlike its grey axes have a colour."""
    return canvas.evaluate(
        """(canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
             .some((red, i, all) => i % 4 === 0 && all[i + 3] > 200 && all[i + 1] - red > 50)"""
    )


@pytest.mark.redis_settings(appendonly="yes")
def test_overview_and_cache(page, people, redis, freshet, cleanup):
    port = free_port()
    keys = [{"table": "person", "write": "behind"}]
    api = Api(freshet, gateway=f"{HOST}:{port}", keys=keys, tables=HIDDEN)
    freshet.wait()
    page.goto(api.url)
    pipeline = card(page, "Redis")
    expect(page.locator("#health")).to_have_text("Healthy")
    expect(figure(page, "Source")).to_have_text(people.name)
    expect(figure(pipeline, "Lag")).to_have_text(re.compile(r"\d m?s"))
    expect(figure(pipeline, "Retained log")).to_have_text(re.compile(r"\d [KM]?B"))
    people.execute("INSERT INTO person SELECT n, 'x', 1 FROM generate_series(1, 1200) n")
    expect(figure(pipeline, "Changes")).to_have_text("1,200")
    eventually(lambda: is_drawn(page.locator("canvas")), "the line of rows per second")

    page.get_by_role("button", name="Pause Redis").press("Enter")
    expect(page.locator("#health")).to_have_text("Paused")
    page.keyboard.press("Enter")  # The button has kept the focus, and now resumes.
    expect(page.locator("#health")).to_have_text("Healthy")

    page.keyboard.press("2")
    expect(card(page, "Last verify")).to_contain_text("freshet verify")
    expect(card(page, "Keys")).to_contain_text("person:{id}")
    freshet.run("verify")
    wire = Wire(port)
    cleanup.callback(wire.close)
    wire.pipeline("HGET person:1 name", "HSET person:1 owes -1", "FRESHET.FLUSH")
    expect(figure(card(page, "Last verify"), "Rows")).to_have_text("1,201")
    expect(figure(page, "Hit rate")).to_have_text(re.compile(r"\d%"))
    expect(card(page, "Rejected writes")).to_contain_text("solvent")
    people.execute("ALTER TABLE person DROP CONSTRAINT solvent")
    page.get_by_role("button", name="Retry person:1").click()
    expect(page.locator("#toast")).to_have_text("1 write applied.")
    assert people.scalar("SELECT owes FROM person WHERE id = 1") == -1

    page.keyboard.press("4")
    expect(page.get_by_role("main")).to_contain_text("History is not configured")
    page.keyboard.press("1")
    redis.stop()
    expect(page.locator("#health")).to_have_text("Stalled")
    expect(pipeline.locator(".notice")).to_contain_text(re.compile(f"{redis.port}.*Fix: ."))
    freshet.stop()
    expect(page.get_by_text("Freshet is not answering")).to_be_visible()


def test_inspector_and_history(page, people, redis, freshet):
    api = Api(freshet, keys=[{"table": "person"}], history={"tables": ["person"]}, tables=HIDDEN)
    freshet.wait()
    page.goto(api.url)
    expect(page.locator("#health")).to_have_text("Healthy")
    page.keyboard.press("/")
    page.keyboard.type(f"person:{BIG}\n")
    value, timeline = card(page, "Value"), card(page, "Timeline")
    expect(value).to_contain_text("in sync")
    expect(value.get_by_role("cell")).to_have_text(
        [BIG, BIG, MARKUP, MARKUP, "12345678901234567890.10", "12345678901234567890.10"]
    )
    expect(timeline.get_by_role("listitem")).to_have_count(1)
    people.execute("UPDATE person SET owes = owes + 0.01, ssn = 'top-secret too'")
    expect(timeline.locator("del")).to_have_text(["12345678901234567890.10"])
    expect(timeline.locator("ins")).to_have_text(["12345678901234567890.11"])
    freshet.wait()
    redis.client.hset(f"person:{BIG}", "owes", "12345678901234567890.12")
    expect(value.locator("tr.differs")).to_contain_text(["owes"])
    assert not re.search("top-secret|ssn", page.content())
    expect(page.locator("main img")).to_have_count(0)
    page.get_by_label("Key", exact=True).fill("session:1")
    page.keyboard.press("Enter")
    expect(page.locator("main .notice")).to_contain_text("fits no template")

    page.get_by_role("link", name="History", exact=True).click()
    rows = card(page, "Feed").locator("tbody tr")
    expect(rows).to_have_count(2)
    people.execute("INSERT INTO person (id, name) VALUES (1, 'NULL'), (2, NULL), (3, '')")
    people.execute("DELETE FROM person WHERE id = 3")
    expect(rows).to_contain_text(["delete", "insert", "insert", "insert", "update", "snapshot"])
    expect(figure(card(page, "Operations"), "Inserts")).to_have_text("3")
    expect(figure(card(page, "Rows per transaction"), "Most rows")).to_have_text("3")
    assert [is_drawn(canvas) for canvas in page.locator("canvas").all()] == [True, True]
    assert not re.search("top-secret|ssn", page.content())
    expect(page.locator("main img")).to_have_count(0)

    # The feed goes on across a restart, and keeps up with a flood.
    freshet.stop()
    people.execute("INSERT INTO person (id) SELECT generate_series(100, 2099)")
    freshet.start()
    expect(rows.first).to_contain_text("person 2099")
    expect(rows).to_have_count(50)
    page.get_by_role("link", name="Older events").click()
    expect(card(page, "Older events").locator("tbody tr").first).to_contain_text("person 2049")

    page.get_by_role("combobox", name="Table").select_option("person")
    page.get_by_label("Row key").fill("3")
    page.keyboard.press("Enter")
    expect(rows).to_contain_text(["delete", "insert"])
    rows.last.get_by_title("Transaction").click()
    expect(card(page, "Transaction").get_by_role("rowheader")).to_have_text(
        ["person 1", "person 2", "person 3"]
    )
    page.goto(api.url + "#/history?op=truncate")
    expect(card(page, "Feed")).to_contain_text("No events match")


def test_token_themes_and_a_backfill_without_redis(page, people, new_freshet):
    people.run("INSERT INTO person (id) SELECT generate_series(1, 5000)", "ANALYZE person")
    history = {"tables": ["person"], "backfill": {"rate": 20}}
    api = Api(new_freshet(source=people.url), http={"token": "sesame"}, history=history)
    page.emulate_media(color_scheme="dark")
    page.goto(api.url)
    expect(page.get_by_label("Token", exact=True)).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_text("That token is wrong.")).to_be_visible()
    page.keyboard.type("sesame\n")
    expect(page.get_by_role("progressbar", name="Backfill of person")).to_be_visible()
    expect(card(page, "History")).to_contain_text("of about 5,001 rows")

    root = page.locator("html")
    expect(root).to_have_css("background-color", "rgb(13, 19, 23)")
    page.keyboard.press("t")
    page.reload()
    expect(root).to_have_css("background-color", "rgb(245, 247, 248)")
    expect(page.locator("#health")).to_have_text("Backfilling")
    for key in "23":
        page.keyboard.press(key)
        expect(page.get_by_role("main")).to_contain_text("Redis is not configured")
    page.keyboard.press("4")
    expect(card(page, "Feed").locator(".pill").first).to_have_text("live")
    assert "sesame" not in page.url
