"""One run to a row, however the table was saved."""

import csv
import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.imports.reading import Unreadable, check, exported_as_csv, read

RUNS = [
    {"task": "café", "path": ["fetch", "parse"], "success": True, "cost": 0.25, "at": "2026-03-14T09:30:00Z",
     "probability": 0.5, "context": {"pages": 1200}},
    {"task": "café", "path": ["ocr"], "success": False, "cost": 1234.5, "at": "2026-03-02T00:00:00Z"},
]  # fmt: skip
CLEAN = """task,path,success,cost,at,probability,context.pages
café,fetch > parse,true,0.25,2026-03-14T09:30:00Z,0.5,1200
café,ocr,false,1234.5,2026-03-02T00:00:00Z,,
"""
GERMAN = """Läufe im März;;;;;;
;;;;;;
 Task ;PATH;Success;Cost (€);Timestamp;Probability;Context.Pages
café;fetch→parse;WAHR;0,25 €;14.03.2026 09:30;50 %;1\xa0200

café;ocr;nein;1.234,50;02.03.2026;n/a;
"""
SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16 tsv": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
    "decomposed": CLEAN.replace("é", "e\u0301"),
    "german": GERMAN,
    "excel's hint": "sep=,\n" + CLEAN.replace("true", "1").replace("false", "No"),
    "title": "Path,\nExported today, by the task runner\n" + CLEAN + "# the end\n",
    "header again": CLEAN.replace("café,ocr", CLEAN.splitlines()[0] + "\ncafé,ocr"),
    "pandas": CLEAN.replace("fetch > parse", "\"['fetch', 'parse']\"").replace("1200", "1200.0"),
    "fenced": f"```csv\n{CLEAN}```",
    "fenced json": f"```json\n// The runs\n{json.dumps(RUNS, indent=2)}\n```",
    "fenced lines": "\n".join(["```jsonl", "# The runs", *map(json.dumps, RUNS), "```"]),
    "json array": json.dumps(RUNS, indent=2),
    "json page": json.dumps({"items": RUNS, "next": None}),
    "json objects in turn": "\n".join(json.dumps(run, indent=2) for run in RUNS),
    "json table": json.dumps(list(csv.DictReader(io.StringIO(CLEAN)))),
    "json lines in windows-1252": "\n".join(json.dumps(run, ensure_ascii=False) for run in RUNS).encode(
        "cp1252"
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_outcomes_and_ids(name):
    found = read(SAVED[name])
    assert found == read("\n".join(map(json.dumps, RUNS)))
    assert [{key: run[key] for key in run if key != "id"} for run in found] == RUNS


def column(field, *cells, delimiter=",", **options):
    rows = [["path", "success", field], *(["a", "1", cell] for cell in cells)]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return [run.get(field) for run in read(text.getvalue(), task="t", **options)]


@pytest.mark.parametrize(
    "spelt",
    [
        "2025-03-14 15:30",
        "2025-03-14 16:30:00.000 +0100",
        "2025-03-14 15:30:00 UTC",
        "2025/3/14 15:30",
        "14/03/2025 15:30:00",
        "3/14/25 3:30 PM",
        "14-Mar-2025 15:30",
        "March 14th, 2025 at 3:30 p.m.",
        "Fri, 14 Mar 2025 10:30:00 -0500",
        "14/Mar/2025:15:30:00 +0000",
        "Fri Mar 14 2025 16:30:00 GMT+0100 (Central European Standard Time)",
        "14 Mar 2025 21:00 +530",
        "20250314153000",
        "1741966200",
        "1741966200000",
        "45730.6458333",
    ],
)
def test_a_time_in_any_spelling(spelt):
    assert column("at", spelt) == ["2025-03-14T15:30:00Z"]


def test_the_order_of_day_and_month_comes_from_the_file_or_an_option_and_is_never_guessed():
    assert column("at", "01/02/2025", "13/02/2025")[0] == "2025-02-01T00:00:00Z"
    assert column("at", "01/02/2025", "02/13/2025")[0] == "2025-01-02T00:00:00Z"
    assert column("at", "01/07/2025", date_order="day-first", timezone="Europe/Paris") == [
        "2025-06-30T22:00:00Z"
    ]
    with pytest.raises(Unreadable, match=r"line 3: '01/02/2025' may have the day or the month.*--date-order"):
        column("at", "01/01/2025", "01/02/2025")
    with pytest.raises(Unreadable, match="'13/02/2025' has the day first, but '02/13/2025' the month"):
        column("at", "13/02/2025", "02/13/2025")


def test_a_date_and_a_time_may_have_a_column_each():
    assert read("task,path,success,Date,Time\nt,a,1,14/03/2025,15:30")[0]["at"] == "2025-03-14T15:30:00Z"


def test_the_decimal_mark_comes_from_the_file_or_an_option():
    assert column("cost", "1,234", "0,5") == [1.234, 0.5]
    assert column("cost", "1,234", "$0.50", "1.5E-03", "1'000") == [1234, 0.5, 0.0015, 1000]
    assert column("cost", "1.234") == [1.234]
    assert column("cost", "1.234", delimiter=";", decimal="comma") == [1234]
    for cell, delimiter in (("1,234", ","), ("1.234", ";")):
        with pytest.raises(Unreadable, match=f"line 2: the mark in '{cell}'.*--decimal"):
            column("cost", cell, delimiter=delimiter)


def test_context_cells_keep_codes_as_text():
    cells = {"zip": "007", "hash": "1e5", "list": '"1,2"', "country": "no", "n": "-2.5", "flag": "TRUE"}
    [run] = read(
        f"task,path,success,{','.join(cells)}\nt,a,1,{','.join(cells.values())}", context=list(cells)
    )
    assert run["context"] == {
        "zip": "007",
        "hash": "1e5",
        "list": "1,2",
        "country": "no",
        "n": -2.5,
        "flag": True,
    }


@pytest.mark.parametrize(
    "content",
    ["flow,Went OK,took,note\na|b,yes,1.5,x", '{"flow": "a|b", "Went OK": 1, "took": 1.5, "note": "x"}'],
)
def test_columns_are_mapped_and_those_left_out_are_named(content):
    mapping = ["path=flow", "success=went ok", "latency_s=took"]
    [run], bad, notes = check(content, task="t", column=mapping, path_separator="|")
    assert (run["path"], run["success"], run["latency_ms"], bad) == (["a", "b"], True, 1500, [])
    assert "left out: 'note'" in notes
    assert "--path-separator '|'" in check(content, task="t", column=mapping).notes


def test_a_column_that_only_looks_like_a_field_can_be_left_out():
    table = "task,path,success,mode,time,context.a\nt,a,1,fast,1.5,x"
    assert "time: '1.5' is not a time" in check(table).bad[0]
    [run] = read(table, column=["mode=", "time=", "context.a="])
    assert sorted(run) == ["id", "path", "success", "task"]


def test_bad_rows_are_named_by_line_and_cause():
    rows = ['t,a,1,"two\nlines"', "t,a,perhaps", "t,a > > b,1", "t,a,1,x,y", "t,,0", 't,a,1,"open', "t,a,1"]
    outcomes, bad, _ = check("Title\ntask,path,success,note\n" + "\n".join(rows))
    assert [run["path"] for run in outcomes] == [["a"], []]
    causes = ["line 5: success: 'perhaps'", "line 6: path:", "line 7: it has 5 cells", "line 9: a quote"]
    assert [row[: len(cause)] for row, cause in zip(bad, causes, strict=True)] == causes


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        ("a,b\n1,2", {}, "--column path=HEADER.*'a', 'b'"),
        ("path,success\na,1", {}, "--task NAME"),
        ("task,path\nt,a", {}, "--column success=HEADER"),
        ("task,path,success,Success\nt,a,1,0", {}, "two columns"),
        (CLEAN, {"column": ["cost=price"]}, "no column is named 'price'"),
        (CLEAN, {"column": ["price=cost"]}, "FIELD=HEADER"),
        (CLEAN, {"timezone": "Mars/Olympus"}, "--timezone"),
        (CLEAN, {"encoding": "zip"}, "--encoding"),
        (CLEAN, {"success_if_has": ["ocr"]}, "for event logs"),
        (CLEAN.replace("café", "задача").encode("cp1251"), {}, "--encoding"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "cut short"),
        (CLEAN.encode("utf-16")[:-1], {}, "damaged"),
        (b"PK\x03\x04...", {}, "save the sheet as CSV"),
    ],
    ids=range(13),
)
def test_a_file_that_cannot_be_read_says_what_settles_it(content, options, words):
    with pytest.raises(Unreadable, match=words):
        read(content, **options)


def test_a_named_encoding_is_used_and_a_damaged_row_spoils_only_itself():
    assert read(CLEAN.replace("café", "задача").encode("cp1251"), encoding="cp1251")[0]["task"] == "задача"
    outcomes, [bad], _ = check(CLEAN.encode().replace(b"ocr", b"o\xffr"))
    assert (len(outcomes), bad[:12]) == (1, "line 3: path")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("name", ["naïve™", "ação", "élève âgé", "ÄÖÜ", "£5"])
def test_a_few_accents_far_down_a_file_are_read_rightly(name, encoding):
    table = "task,path,success\n" + "# nothing yet\n" * 500 + f"{name},a,1\n"
    assert read(table.encode(encoding))[0]["task"] == name


def test_a_byte_order_mark_outranks_the_option():
    for encoding in ("utf-8-sig", "utf-16"):
        assert read(CLEAN.encode(encoding), encoding="cp1251")[0]["task"] == "café"


@pytest.mark.parametrize(
    "spelt", ["March 2025", "14 2025", "45-Mar-25", "2025/13/02", "14 Mar 2025 9:30 EST"]
)
def test_no_part_of_a_time_is_made_up_swapped_or_ignored(spelt):
    assert "is not a time" in check(f"task,path,success,at\nt,a,1,{spelt}").bad[0]


def test_the_ids_of_rows_are_those_that_are_already_stored():
    assert [run["id"] for run in read(CLEAN)] == [
        "row-4fe42075b221cee7fd8c17a7-0",
        "row-409dd6140d0a64d6b124a13f-0",
    ]


def test_logged_decisions_come_through_with_their_probabilities(shared_data):
    content = (shared_data / "runs" / "obd_men.csv.gz").read_bytes()
    runs = read(content, column=["task=policy", "path=item_id", "success=click"])
    logged = [run for run in runs if run["task"] == "bts"]
    uniform = sum(run["success"] / 34 / run["probability"] for run in logged) / len(logged)
    assert (len(runs), round(uniform, 6)) == (20_000, 0.003009)


awkward = st.lists(st.sampled_from([*"=+-@';\",> []#01aé\xa0", "(no tools)", "null"]), min_size=1, max_size=5)
names = awkward.map("".join).filter(str.strip)


@given(
    names,
    st.lists(names, max_size=3),
    st.dictionaries(names, names | st.booleans(), max_size=2),
    st.booleans(),
)
def test_csv_export_holds_no_formula_and_reads_back(name, path, context, by_position):
    run = {
        "task": name,
        "id": name,
        "user": name,
        "path": path,
        "success": False,
        "context": context,
        "cost": 1.234,
    }
    if path:
        run["failed_step"] = 0 if by_position or path.count(path[0]) > 1 else path[0]
        run["steps"] = [{"name": path[0], "error": f"\t{name}\r\n"}]
    out = exported_as_csv([run, {"type": "task"}])
    for delimiter in ",;":
        for row in csv.reader(io.StringIO(out.decode("utf-8-sig")), delimiter=delimiter):
            assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)
    assert read(out) == [run]


@pytest.mark.parametrize("cell", ["['a' 'b c']", "('a', 'b c')", "['a', 'b c']", "a —> b c", "a ⟶ b c"])
def test_paths_as_numpy_python_and_word_processors_write_them(cell):
    assert read(f'task,path,success\nt,"{cell}",✅')[0]["path"] == ["a", "b c"]


def test_a_header_in_other_letters_and_a_comment_with_a_comma_are_no_runs():
    table = "id,task,path,success\n# March, so far\n#1,t,a,yes\nID,Task,Path,Success\n# 2,t,a,no"
    assert [run["id"] for run in read(table)] == ["#1", "# 2"]


@pytest.mark.parametrize(
    "at", ["2025-03-14 09.30", "14.3.2025 9.30.00", "2025-03-14T10.30+01:00", "202503140930"]
)
def test_a_clock_with_dots_or_no_marks_keeps_its_minutes(at):
    assert read(f"task,path,success,at\nt,a,1,{at}")[0]["at"] == "2025-03-14T09:30:00Z"


def test_an_export_that_arrives_in_many_pieces_loses_no_row():
    runs = [{"task": "t", "id": f"run-{number}", "path": ["é"], "success": True} for number in range(3000)]
    assert read(exported_as_csv(runs)) == runs


@pytest.mark.parametrize(
    ("header", "first", "second", "taken"),
    [
        ("job", "j1", "j2", {"job": "j2"}),
        ("Job,tried", "j1,[]", 'j2,"[[""b""]]"', {"job": "j2", "tried": [{"path": ["b"]}]}),
        ("job,job,tried", "x,y,yes", "x,y,3", {}),
        ("job,tried", '"two\nlines",', 'y,"[""b""]"', {}),
    ],
)
def test_columns_named_job_or_tried_change_no_id(header, first, second, taken):
    rows = read(f"task,path,success,{header}\nt,a,no,{first}\nt,a,no,{second}\n".encode())
    assert [row["id"] for row in rows] == [f"row-79da300e9baf936f6eeddf13-{n}" for n in (0, 1)]
    assert {key: rows[1][key] for key in ("job", "tried") if key in rows[1]} == taken


def test_a_job_that_is_asked_for_tells_equal_rows_apart():
    tables = [f"task,path,success,job\nt,a,no,{job}\n".encode() for job in ("j1", "j2")]
    assert len({read(table, column="job=job")[0]["id"] for table in tables}) == 2
