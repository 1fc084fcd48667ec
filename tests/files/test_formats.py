import csv
import gzip
import io
import random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from recsys_stream.errors import InputError
from recsys_stream.files import sources
from tests.support.event_files import read_json_lines

PLAIN = 'user,item,amount\nzoë,"tmux, pro",2.5\nbo,vim,1200\n'
EVENTS = [("zoë", "tmux, pro", 2.5), ("bo", "vim", 1200)]


def as_parquet(**columns):
    parquet.write_table(pa.table(columns), output := io.BytesIO())
    return output.getvalue()


PARQUET = as_parquet(user=["zoë", "bo"], item=pa.array(["tmux, pro", "vim"]).dictionary_encode(), amount=[2.5, 1200])
SPELLINGS = {
    "plain": PLAIN,
    "gzip": gzip.compress(PLAIN.encode()),
    "byte order mark": "\ufeff" + PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no final newline": PLAIN.rstrip(),
    "blank rows": PLAIN.replace("\nbo", "\n\n  \n,,\nbo") + "\n\n",
    "titles": "Usage report,,\nExported by,ada\n\n" + PLAIN,
    "joined files": PLAIN.replace("\nbo", "\nuser,item,amount\nbo"),
    "tabs": "user\titem\tamount\nzoë\ttmux, pro\t2.5\nbo\tvim\t1200\n",
    "semicolons": "sep=;\nuser;item;amount\nzoë;tmux, pro;2,5\nbo;vim;1.200\n",
    "colons": "user::item::amount\nzoë::tmux, pro::2.5\nbo::vim::1200\n",
    "spaces": 'user item amount\nzoë  "tmux, pro" 2.5\nbo vim 1200 \n',
    "padding": 'User ID , Item_Id , Plays\nzoë , "tmux, pro", 2.5\n bo, vim , 1200\n',
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "json": '{"userId":"zoë","item":"tmux, pro","amount":2.5}\n\n{"amount":"1200","item":"vim","userId":"bo","x":[]}',
    "parquet": PARQUET,
    "gzipped parquet": gzip.compress(PARQUET),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_one_table_in_many_spellings(read, capsys, content):
    assert read(content, "user", "target", "value") == EVENTS
    assert "rejected" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no usable row: the file has no data"),
        ("user,item\n", "no usable row"),
        ("user,item\n,vim\n", "1 rejected, such as line 2: user is missing"),
        ("who,what\nada,vim\n", "The columns are 'who', 'what'; pass --user-field"),
        ("user,movie_id,product_id\nada,1,2\n", "movie_id and product_id could each be the item.*--item-field"),
        ('[{"user": "ada", "item": "vim"}]', "one JSON array"),
        ('{\n  "user": "ada"\n}', "line 1.*one object a line"),
        (PLAIN.encode("cp1252"), "pass --encoding"),
        (gzip.compress(PLAIN.encode())[:-12], "cut short"),
        (PARQUET[:-9], "cut short"),
        (b"PK\x03\x04", "workbook"),
    ],
    ids=range(11),
)
def test_unusable_files_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"events.*{message}"):
        read(content)


def test_another_encoding(read):
    assert read(PLAIN.encode("utf-16"), "user", encoding="utf-16") == ["zoë", "bo"]


def test_ids_stay_text(read):
    ids = ["007", "1e5", "NA", "null", "12345678901234567890", "1.10", "007.0"]
    assert read("user,item\n" + "".join(f"17850.0,{id}\n" for id in ids)) == [("17850", id) for id in ids]
    assert read('{"user": 7.0, "item": 123456789012345678901}\n{"user": "7.0", "item": " a"}') == [
        ("7", "123456789012345678901"),
        ("7.0", " a"),
    ]
    assert read(as_parquet(user=[17850.0, None], item=[2**62 + 1, 1])) == [("17850", str(2**62 + 1))]


def test_spaces_inside_quotes_belong_to_the_id(read):
    assert read('user,item\nada,"vim "\nada,git \n', "target") == ["vim ", "git"]


def test_stray_quotes_are_text_and_swallow_no_rows(read):
    items = ['"Weird Al" Yankovic', "5'9\"", '"open', "vim"]
    assert read("user\titem\n" + "".join(f"ada\t{item}\n" for item in items), "target") == items


def test_columns_by_position(read):
    positions = {"user_field": "2", "item_field": "1"}
    assert read("vim,ada\ngit,bo\n", **positions) == [("ada", "vim"), ("bo", "git")]
    assert read("vim,ada,x\ngame,bo,app\n", **positions) == [("ada", "vim"), ("bo", "game")]
    assert read("item,user\nvim,ada\n", **positions) == [("ada", "vim")]
    assert read("what,who\nvim,ada\n", header_line=1, **positions) == [("ada", "vim")]
    with pytest.raises(InputError, match="no column '3'"):
        read("vim,ada\n", user_field="3", item_field="1")


def test_a_column_can_be_left_out(read):
    assert read("user,item,platform\nada,vim,ps5\n", "platform", platform_field="") == ["all"]


def test_types(read):
    assert read("userID\tfriendID\n2\t275\n", "target", "type") == [("275", "follow")]
    assert read("user,item,type\nada,vim,movie\n", "type", type="remove") == ["remove"]
    assert read("user,item,rating\nada,vim,4\nada,git,NA\n", "type", "value") == [("rate", 4), ("use", 1)]


def test_matrix(read, tmp_path):
    content = 'Installed,,\n"",ada,007\nvim,1,0\ngit,,2.5\nshort,1\nemacs,x,TRUE\n'
    events = read(content, "user", "target", "value", matrix=True, rejected=tmp_path / "rejected")
    assert events == [("ada", "vim", 1), ("007", "git", 2.5), ("007", "emacs", 1)]
    assert [row["line"] for row in read_json_lines(tmp_path / "rejected")] == [5, 6]
    assert read(as_parquet(item=["vim", "git"], ada=[0, 3], bo=[True, None]), matrix=True) == [
        ("bo", "vim"),
        ("ada", "git"),
    ]


def test_a_pandas_matrix_has_its_items_in_the_index(read):
    matrix = pd.DataFrame({"ada": [0, 1, 0], "bo": [2, 0, 0]}, index=pd.Index([30, 10, 11], name="movie"))
    assert read(matrix.to_parquet(), matrix=True) == [("bo", "30"), ("ada", "10")]


def test_rejected_rows_have_their_line_and_reason(read, tmp_path, capsys):
    content = 'Title\nuser,item,amount\nada,"two\nlines",1\n\n,vim,1\nbo,vim,lots\nbo,vim,1,2\nbo,git,3\nbo,gi'
    assert read(content, rejected=tmp_path / "rejected") == [("ada", "two\nlines"), ("bo", "git")]
    assert [(row["line"], row["reason"], row["row"]) for row in read_json_lines(tmp_path / "rejected")] == [
        (6, "user is missing", ",vim,1"),
        (7, "amount must be a number, not 'lots'", "bo,vim,lots"),
        (8, "the row has 4 cells where the table has 3", "bo,vim,1,2"),
        (10, "the row has 2 cells where the table has 3", "bo,gi"),
    ]
    assert "2 events, 4 rows rejected" in capsys.readouterr().err


def test_rejected_rows_never_overwrite_the_input(read, tmp_path):
    with pytest.raises(InputError, match="is an input file"):
        read(PLAIN, rejected=tmp_path / "events")


@pytest.mark.parametrize("beside", ["", "oops\n"])
def test_a_long_line_of_json_is_read_and_a_deep_one_is_not(read, beside):
    line = '{{"user": "{}", "item": "vim", "other": {}}}\n'.format
    content = line("ada", f'"{"x" * 100_000}"') + line("bo", "[" * 1000 + "]" * 1000) + beside
    assert read(content, "user") == ["ada"]


def test_keys_may_first_appear_late_in_json(read, monkeypatch):
    monkeypatch.setattr(sources, "PIECE_CHARACTERS", 400)
    content = '{"user":"ada","item":"vim"}\n' * 300 + 'oops\n{"user":"ada","item":"git","rating":2}\n'
    assert read(content, "type") == ["use"] * 300 + ["rate"]


@pytest.mark.parametrize("piece", [1, 37, 500, 10**6])
def test_rows_and_lines_do_not_depend_on_where_pieces_end(read, monkeypatch, tmp_path, piece):
    monkeypatch.setattr(sources, "PIECE_CHARACTERS", piece)
    rng, text = random.Random(piece), io.StringIO()
    writer, good, bad_lines = csv.writer(text, lineterminator="\n"), [], []
    writer.writerow(["user", "item"])
    for number in range(400):
        row = (
            rng.choice(["", "ada", "é"]),
            rng.choice(["vim"] * 9 + ["a\nb\n\nc", 'say "x",\ny', "a,b"]) + str(number),
        )
        good.append(row) if row[0] else bad_lines.append(text.getvalue().count("\n") + 1)
        writer.writerow(row)
    events = read(text.getvalue(), "user", "target", "time", rejected=tmp_path / "rejected")
    assert [event[:2] for event in events] == good
    assert [row["line"] for row in read_json_lines(tmp_path / "rejected")] == bad_lines
    assert [event[2] for event in events] == sorted({event[2] for event in events})
