import csv
import datetime
import gzip
import json
import zipfile
from compression import zstd

import openpyxl
import pyarrow.parquet
import pytest
from matplotlib.figure import Figure
from support import SHOP, ids

from searchstore import InputError, SearchStore
from searchstore.readers import read_documents, tally

CLEAN = 'id,name,price,zip\n007,무선 이어폰과 충전기,19.5,01234\n8,"Lamp, ""warm""\nlight",100,12345\n'
EXPECTED = [
    {"id": "007", "name": "무선 이어폰과 충전기", "price": 19.5, "zip": "01234"},
    {"id": "8", "name": 'Lamp, "warm"\nlight', "price": 100, "zip": "12345"},
]
SEMICOLONS = CLEAN.replace(",", ";").replace("Lamp;", "Lamp,")


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_documents(tmp_path / name, **options))

    return read


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp949"),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\n", "\r\n"),
        SEMICOLONS,
        SEMICOLONS.replace("19.5", "19,5"),
        "sep=;\n" + SEMICOLONS,
        "Products, 2026\n\n" + CLEAN,
        "Products,,,\n,,,\n" + CLEAN,
        "What,,Cost,Where\n" + CLEAN,
        CLEAN + "\n,,,\n\n",
        CLEAN.replace("id", "ID"),
        SEMICOLONS.replace(";", "\t"),
        CLEAN.replace("zip", "zip,").replace("1234\n", "1234,\n"),
        CLEAN.rstrip(),
    ],
    ids=lambda saved: "",
)
def test_a_table_as_people_save_it_gives_the_clean_documents(read, saved):
    assert read("shop.csv", saved) == EXPECTED


def test_an_encoding_other_than_utf8_is_told_even_when_it_shows_late(read):
    notes = []
    documents = read(
        "x.csv", ("id,name\n" + "1,plain\n" * 60_000 + "2,crème brûlée à l’été\n").encode("cp1252"), note=notes.append
    )
    assert documents[-1]["name"] == "crème brûlée à l’été"
    assert "cp1252" in notes[0]


def test_options_override_what_is_detected(read):
    documents = read(
        "x.txt", "sku#id#name\n01#5#чай\n".encode("koi8-r"), format="csv", id="sku", delimiter="#", encoding="koi8-r"
    )
    assert documents == [{"id": "01", "sku": "01", "original_id": 5, "name": "чай"}]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["19.90", "5.00", ""], [19.9, 5, None]),
        (["19.90", "4.5", "120"], [19.9, 4.5, 120]),
        (["3", "n/a", "-4"], [3, "n/a", -4]),
        (['"12,000"', "900"], [12000, 900]),
        (["1.9", "1.10"], ["1.9", "1.10"]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["0.12345678901234567890", "1"], ["0.12345678901234567890", "1"]),
        (["1e5", "2"], ["1e5", "2"]),
        (["+4915", "2"], ["+4915", "2"]),
        (["1984", "Dune", "Emma"], ["1984", "Dune", "Emma"]),
    ],
)
def test_a_column_is_numeric_only_where_that_alters_nothing(read, cells, expected):
    assert [
        each["v"] for each in read("x.csv", "id,v\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)))
    ] == expected


@pytest.mark.parametrize(
    ("delimiter", "cells", "expected"),
    [
        (";", ["1.200", "3"], ["1.200", "3"]),
        (";", ["1.200", "3,5"], [1200, 3.5]),
        ("\t", ["1,200", "3"], ["1,200", "3"]),
        ("\t", ["1.200", "3"], [1.2, 3]),
        (";", ["1\u00a0200", "3"], [1200, 3]),
    ],
)
def test_a_number_that_can_be_read_two_ways_is_never_guessed_silently(read, delimiter, cells, expected):
    notes, table = [], f"id{delimiter}v\n" + "".join(f"{n}{delimiter}{cell}\n" for n, cell in enumerate(cells))
    assert [each["v"] for each in read("x.csv", table, note=notes.append)] == expected
    assert len(notes) == 1


@pytest.mark.parametrize(
    ("table", "options", "first"),
    [
        ("id,name,,\n1,Mug,x,y\n2,Cup,z,w\n", {}, {"id": "1", "name": "Mug", "column_3": "x", "column_4": "y"}),
        ("n,name,,\n1,Mug,x,y\n2,Cup,z,w\n", {}, {"n": 1, "name": "Mug", "column_3": "x", "column_4": "y"}),
        ("Price list,2024-01-02,\nN,Name,Price\n1,Mug,5\n", {}, {"N": 1, "Name": "Mug", "Price": 5}),
        ("city,state\nBoise,ID\n", {}, {"city": "Boise", "state": "ID"}),
        ("name,2023,2024\nMug,1,2\n", {}, {"name": "Mug", "2023": 1, "2024": 2}),
        ("a,b\n\nc,d\ne,f\n", {"header": 3}, {"c": "e", "d": "f"}),
        (
            "version,a,b\n1.10,1.10,7\n2,1.9,8\n",
            {"numbers": ["a"], "strings": ["b"]},
            {"version": "1.10", "a": 1.1, "b": "7"},
        ),
    ],
)
def test_the_header_and_the_types_are_found_or_can_be_given(read, table, options, first):
    document = read("x.csv", table, **options)[0]
    assert document == {"id": document["id"]} | first


def test_a_very_long_cell_and_unquoted_tsv_are_read(read):
    assert read("x.csv", f"id,text\n1,{'word ' * 100_000}\n")[0]["text"] == "word " * 100_000
    assert read("x.tsv", 'id\ttext\n1\t"Hi" she said\n2\t"open\n') == [
        {"id": "1", "text": '"Hi" she said'},
        {"id": "2", "text": '"open'},
    ]


@pytest.mark.parametrize(
    "dump", [json.dumps, lambda each: json.dumps(each, indent=2), lambda each: "\r\n\r\n".join(map(json.dumps, each))]
)
@pytest.mark.parametrize("name", ["x.json", "x.jsonl", "x"])
def test_json_in_any_layout(read, dump, name):
    many = [each | {"id": str(n)} for n, each in enumerate(SHOP * 300)]
    assert read(name, dump(many)) == read(name + ".gz", gzip.compress(dump(many).encode("utf-8-sig"))) == many


def test_zstandard_is_read_as_gzip_is(read):
    lines = "".join(f"{json.dumps(each)}\n" for each in SHOP).encode()
    two_frames = zstd.compress(lines[:50]) + zstd.compress(lines[50:])
    assert read("x.jsonl.zst", two_frames) == read("x.jsonl", lines)


def test_beir_and_trec(read):
    assert read("c.jsonl", '{"_id": "4", "text": "oak"}') == [{"id": "4", "text": "oak"}]
    trec = (
        "<DOC>\n<DOCNO> 01 </DOCNO>\n<HEADLINE>Oak</HEADLINE><TEXT>salt &amp;\npepper</TEXT>\n"
        "</DOC><DOC><DOCNO>2</DOCNO>elm</DOC>"
    )
    assert read("la0101", trec) == [{"id": "01", "title": "Oak", "text": "salt & pepper"}, {"id": "2", "text": "elm"}]


def test_xlsx_keeps_what_the_sheet_shows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Products"], [], ["ID", "name", "price", "since"], [7, "Lamp", 19.5, datetime.date(2026, 3, 1)]):
        book.active.append(row)
    book.active["A4"].number_format = "000"
    book.save(tmp_path / "x.xlsx")
    assert list(read_documents(tmp_path / "x.xlsx")) == [
        {"id": "007", "name": "Lamp", "price": 19.5, "since": "2026-03-01"}
    ]


def test_markdown_has_a_title_keys_and_true_lines(read):
    (note,) = read(
        "n.md",
        "---\r\ntitle: 회의록\r\ntags: [a, no]\r\ndate: 2026-01-02\r\nzip: 010\r\nn: 3\r\nid: x\r\n---\r\nbody\r\n",
    )
    assert {key: note[key] for key in list(note)[3:]} == {
        "title": "회의록",
        "text": "\n" * 8 + "body\n",
        "tags": ["a", "no"],
        "date": "2026-01-02",
        "zip": "010",
        "n": 3,
        "original_id": "x",
    }
    titles = ["```\n# code\n```\n# Real", "Under\n=====\n", "no heading", "---\ntitle: a: b\n---\n"]
    assert [read("name.md", text)[0]["title"] for text in titles[:3]] == ["Real", "Under", "name"]
    notes = []
    assert read("name.md", titles[3], note=notes.append)[0]["text"] == titles[3]
    assert "name.md:2" in notes[0]


def test_html_gives_its_visible_text_on_the_same_lines(read):
    (page,) = read(
        "p.html",
        "<title>T &amp; U</title>\n<script>\nhidden()</script><p>un<b>bold</b></p>next<br>line\n<li>a</li><li>b</li>",
    )
    assert page["title"] == "T & U"
    assert [line.split() for line in page["text"].split("\n")] == [[], [], ["unbold", "next", "line"], ["a", "b"]]
    assert read("p.html", '<meta charset="shift_jis"><p>検索</p>'.encode("shift_jis"))[0]["text"].strip() == "検索"


def test_pdf(tmp_path):
    figure = Figure()
    figure.text(0.1, 0.5, "Quarterly report")
    figure.savefig(tmp_path / "q.pdf")
    (document,) = read_documents(tmp_path / "q.pdf")
    assert document["title"] == "q"
    assert document["text"].strip() == "Quarterly report"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.jsonl", '{"a": "b"}\n\n{"a": }', "x.jsonl:3: not valid JSON"),
        ("x.jsonl", '{"a": "b"}\n5', "x.jsonl:2: a document must be a JSON object"),
        ("x.jsonl", '{"a": "한글 문서입니다"}\n'.encode() + b'{"a": "\xff"}', "x.jsonl:2: this is not valid utf-8"),
        ("x.json", '[{"a": "b"},\n{"a":\nnope}]', "x.json:3: not valid JSON"),
        ("x.json", '[{"a": "b"},\n', "x.json:2: not valid JSON"),
        ("x.csv", 'id,a\n1,"b\n2,c\n', "x.csv:2: .*quotes"),
        ("x.csv", "id,a\n1,b\n2,c,d\n3,e\n", "x.csv:3: the row has 3 cells"),
        ("x.csv", "a,a\n1,2\n", "x.csv:1: .*twice"),
        ("x.trec", "<DOC>\n<DOCNO>1</DOCNO>", "x.trec:1: .*no </DOC>"),
        ("x.jsonl.gz", gzip.compress(b'{"a": "b"}\n' * 9999)[:-20], "x.jsonl.gz: .*ended"),
        ("x.jsonl.zst", zstd.compress(b'{"a": "b"}\n' * 9999)[:-5], "x.jsonl.zst: .*ended"),
        ("x.xlsx", "no workbook", "x.xlsx: not a readable xlsx"),
        ("x.pdf", "no pdf", "x.pdf: not a readable PDF"),
        ("x.docx", b"PK\3\4\0", "x.docx: not a readable docx file"),
        ("x.docx", b"\xd0\xcf\x11\xe0" + bytes(600), "x.docx: .* encrypted"),
        ("x.pptx", b"PK\3\4\0", "x.pptx: not a readable pptx"),
        ("x.hwpx", b"PK\3\4\0", "x.hwpx: not a readable hwpx"),
        ("x.parquet", b"PAR1", "x.parquet: not a readable Parquet"),
        ("x.csv", b"id,a\n1,b\n2,\x805\n", "x.csv:3: .*--encoding"),
        ("x.bin", b"PK\3\4\0", "x.bin: this kind of file cannot be read"),
    ],
    ids=lambda each: "",
)
def test_a_bad_file_is_named_with_its_line_and_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_rows_without_ids_are_added_once_and_never_collide(tmp_path, store, monkeypatch):
    monkeypatch.setattr(tally, "_IN_MEMORY", 1)
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("name,n\nother,0\nsame,1\nsame,1\n")
    store.add_files(tmp_path / "a.csv", tmp_path / "b.csv")
    before = sorted(map(str, store.export()))
    store.add_files(tmp_path / "a.csv")
    assert len(store) == 6
    assert sorted(map(str, store.export())) == before


def test_an_import_is_all_or_nothing_unless_bad_rows_are_skipped(tmp_path, store):
    (path := tmp_path / "x.jsonl").write_text('{"id": 1, "t": "a"}\n{"id": 2, "t": NaN}\nnope\n{"id": 1, "t": "b"}\n')
    with pytest.raises(InputError, match="x.jsonl:2: document '2'.*nan"):
        store.add_files(path)
    assert len(store) == 0
    report = store.add_files(path, skip_bad=True)
    assert [each.split(": ")[0][-1] for each in report.skipped] == ["2", "3"]
    assert ids(store.search("b")) == ["1"]
    assert "x.jsonl:4: the id '1' is repeated" in report.notes[0]


def test_input_that_nothing_could_find_is_refused(tmp_path):
    (tmp_path / "x.csv").write_text("id,body\n1,oak\n")
    with SearchStore(":memory:", ["text"]) as store, pytest.raises(InputError, match="searches text.*id, body"):
        store.add_files(tmp_path / "x.csv")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (['"$1,019.90"', "$5.00", "-$2"], [1019.9, 5, -2]),
        (['"12,000원"', '"₩9,000"', "5000 원"], [12000, 9000, 5000]),
        (["1.10", "1.9", "2-3"], [1.1, 1.9, "2-3"]),
    ],
)
def test_a_column_is_numbers_when_the_user_insists(read, cells, expected):
    table, notes = "id,price\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)), []
    assert [row["price"] for row in read("a.csv", table, note=notes.append)] == (cells if "2-3" in cells else expected)
    assert "overrides" in notes.pop()
    assert [row["price"] for row in read("a.csv", table, numbers=["price"], note=notes.append)] == expected
    assert ["such as 2-3" in note for note in notes] == [True] * ("2-3" in cells)


def test_two_amounts_in_a_cell_are_not_run_together(read):
    rows = read("a.csv", "id,price\n1,$5 $10\n2,5원 10원\n3,$7\n", numbers=["price"])
    assert [row["price"] for row in rows] == ["$5 $10", "5원 10원", 7]


def test_a_column_of_truth_values_becomes_booleans(read):
    rows = read("a.csv", "id,stock,film\n1,TRUE,True\n2,false,Lies\n3,,False\n")
    assert [(row["stock"], row["film"]) for row in rows] == [(True, "True"), (False, "Lies"), (None, "False")]
    assert read("a.csv", "id,stock\n1,TRUE\n", strings=["stock"])[0]["stock"] == "TRUE"


def test_a_templates_front_matter_is_read_as_text(read):
    (note,) = read("Daily.md", "---\ntitle: {{title}}\n---\nplans")
    assert note["title"] == "Daily"
    assert "{{title}}" in note["text"]


def test_an_import_points_out_missing_ids_a_mistyped_field_and_an_unknown_option(tmp_path):
    (path := tmp_path / "a.csv").write_text("Name,Description\nlamp,warm\n")
    with SearchStore(":memory:", ["Name", "description"]) as store:
        without_id, mistyped = store.add_files(path).notes
        assert "--id" in without_id and "'description'; 'Description' is not searched" in mistyped
        with pytest.raises(InputError, match="unknown option 'number'.*numbers"):
            store.add_files(path, number=["Name"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([".097", "1.5"], [0.097, 1.5]),
        (["$199.50", "$5"], [199.5, 5]),
        (["１２０", "３"], [120, 3]),
        (["$5", "€5"], ["$5", "€5"]),
        (["5/19/2006", "1/2/2007", ""], ["2006-05-19", "2007-01-02", None]),
        (["19/5/2006 3:04 PM", "1/2/2007"], ["2006-05-19T15:04:00", "2007-02-01"]),
        (["2006. 5. 19.", "2007년 1월 2일"], ["2006-05-19", "2007-01-02"]),
        (["31 Jan 2024", '"March 5, 2024"'], ["2024-01-31", "2024-03-05"]),
        (["1.2.2007"], ["2007-02-01"]),
        (["2006-05-19 10:00", ""], ["2006-05-19 10:00", ""]),
    ],
)
def test_amounts_and_dates_become_values_that_compare_rightly(read, cells, expected):
    table = "id,v\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells))
    assert [row["v"] for row in read("a.csv", table)] == expected


def test_a_date_that_can_be_read_two_ways_is_not_guessed(read):
    notes, table = [], "id,v\n1,1/2/2007\n"
    assert read("a.csv", table, note=notes.append)[0]["v"] == "1/2/2007" and "--dates" in notes[0]
    assert read("a.csv", table, dates="dmy")[0]["v"] == "2007-02-01"


@pytest.mark.parametrize(("word", "encoding"), [("りんご", "cp932"), ("大米", "gbk"), ("사과", "cp949")])
def test_one_word_after_many_ascii_rows_is_read_in_its_own_encoding(read, word, encoding):
    assert read("a.csv", ("id,n\n" + "1,plain\n" * 500 + f"2,{word}\n").encode(encoding))[-1]["n"] == word


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [("iso-8859-1", "cp1252", "l’été"), ("windows-949", "cp949", "똠방"), ("shift_jis", "cp932", "①検索")],
)
def test_html_is_decoded_as_a_browser_does(read, label, encoding, text):
    assert read("p.html", f'<meta charset="{label}"><p>{text}'.encode(encoding))[0]["text"].strip() == text


def test_a_quote_and_a_later_inch_mark_do_not_merge_rows_of_tsv(read):
    rows = read("a.tsv", 'id\tname\n1\t"Big one\n2\tplain\n3\tscreen 27"\n')
    assert [row["name"] for row in rows] == ['"Big one', "plain", 'screen 27"']


def test_reading_csv_leaves_the_limit_of_the_csv_module_alone(read):
    before = csv.field_size_limit()
    assert len(read("x.csv", f"id,text\n1,{'x' * (before + 1)}\n")[0]["text"]) > csv.field_size_limit() == before


def test_xlsx_with_a_note_beside_it_an_escape_and_an_east_asian_date(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "name", "since"], [1, "a_x000D_\nb", 45293], [2, "c", None, None, "check this"]):
        book.active.append(row)
    book.active["C2"].number_format = "0.00"
    book.save(tmp_path / "plain.xlsx")
    with zipfile.ZipFile(tmp_path / "plain.xlsx") as plain, zipfile.ZipFile(tmp_path / "x.xlsx", "w") as asian:
        for name in plain.namelist():
            asian.writestr(name, plain.read(name).replace(b'numFmtId="2"', b'numFmtId="31"'))
    first, second = read_documents(tmp_path / "x.xlsx")
    assert first == {"id": "1", "name": "a\nb", "since": "2024-01-02"}
    assert second["column_5"] == "check this"


def test_parquet_is_a_table(tmp_path, file_store):
    columns = {
        "id": [1, 2],
        "name": ["lamp", None],
        "price": [1.5, float("nan")],
        "on": [datetime.date(2026, 1, 2)] * 2,
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "x.parquet")
    file_store.add_files(tmp_path / "x.parquet")
    assert file_store.get_many([2, 3]) == [{"id": "2", "name": None, "price": None, "on": "2026-01-02"}, None]


def test_markdown_with_toml_front_matter_and_a_picture_inside(read):
    (note,) = read("n.md", '+++\ntitle = "Kiln"\ntags = ["a"]\n+++\n![](data:image/png;base64,iVBORw0KGgo=) fire')
    assert note["title"] == "Kiln"
    assert note["tags"] == ["a"]
    assert note["text"] == "\n\n\n\n![](data:) fire"


@pytest.mark.parametrize(
    ("saved", "told"),
    [
        (f"```csv\n{CLEAN}```\n", []),
        (CLEAN + "Total,,119.50,\n", ["x.csv:5: skipped as a row of totals"]),
        (CLEAN + ",합계,119.5,\n", ["x.csv:5: skipped as a row of totals"]),
        (CLEAN.replace("zip\n", "zip\n,,$,\n"), ["x.csv:2: skipped as a row of units"]),
        (CLEAN.replace("zip\n", "zip\n,,(EUR/m2),\n"), ["x.csv:2: skipped as a row of units"]),
    ],
    ids=["fence", "total", "Korean total", "currency", "unit with a digit"],
)
def test_the_rows_around_a_tables_data_are_no_documents(read, saved, told):
    notes = []
    assert read("x.csv", saved, note=notes.append) == EXPECTED
    assert [note.rpartition("/")[2] for note in notes if "zip" not in note] == told


@pytest.mark.parametrize(
    ("table", "doubts"),
    [
        ("name,price\nCorn flakes,3\nMuesli,4\nTotal,5\n", 1),
        ("name,price\nMuesli,4\nTotal,4\n", 1),
        ("name,maker,price\nOats,Acme,1\nBran,Acme,2\nTotal,Acme,3\n", 0),
        ("title\nDune\n1984\n2001\n", 0),
        ("size,price\nm,n/a\nxl,3\nxs,4\n", 0),
        ("text\nplain\n```\n", 0),
    ],
)
def test_data_that_resembles_those_rows_is_kept(read, table, doubts):
    notes = []
    assert len(read("x.csv", table, note=notes.append)) == table.count("\n") - 1
    assert sum("row of totals" in note for note in notes) == doubts


@pytest.mark.parametrize(("column", "told"), [("added", 1), ("orderDate", 1), ("등록일", 1), ("price", 0)])
def test_dates_that_a_spreadsheet_saved_as_numbers_are_pointed_out(read, column, told):
    notes = []
    documents = read("x.csv", f"id,{column}\na,45322\nb,45337.5\n", note=notes.append)
    assert [each[column] for each in documents] == [45322, 45337.5]
    assert ["formatted as dates" in note for note in notes] == [True] * told


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("José García,Málaga", "cp1252"), ("東京都,ラーメン屋です", "euc_jp"), ("Αθήνα,Γιώργος", "cp1253")],
)
def test_a_small_table_in_a_legacy_encoding(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(f"name,city\n{text}\n".encode(encoding))
    assert [f"{row['name']},{row['city']}" for row in read_documents(tmp_path / "t.csv")] == [text]


def test_parquet_with_nanoseconds(tmp_path):
    import pyarrow.parquet

    pyarrow.parquet.write_table(
        pyarrow.table({"at": pyarrow.array([1_500], pyarrow.timestamp("ns"))}), tmp_path / "t.parquet"
    )
    assert [row["at"].microsecond for row in read_documents(tmp_path / "t.parquet")] == [1]


def test_dates_in_json_follow_the_option(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"id": 1, "at": "Jun 12 1998", "seen": ["6/7/1998"]}')
    assert [*read_documents(tmp_path / "t.jsonl", dates="mdy")] == [
        {"id": 1, "at": "1998-06-12", "seen": ["1998-06-07"]}
    ]


def test_front_matter_has_lines_and_its_faults_are_told_once(tmp_path, file_store):
    (folder := tmp_path / "notes").mkdir()
    (folder / "Kyoto.md").write_text("---\nyear: 2026\ntags:\n  - temple\n---\n## Trips\n")
    for name in "abc":
        (folder / f"{name}.md").write_text("---\n{{title}}: x\n---\n")
    report = file_store.sync(folder)
    (hit,) = file_store.search("temple")
    assert hit.document["title"] == "Kyoto"
    assert hit.place().number == 3
    assert ["and 2 more" in note for note in report.notes if "front matter" in note] == [True]
