import pytest

from recsys_stream.errors import InputError
from recsys_stream.files.catalog import read_catalog
from recsys_stream.files.rejects import RejectLog
from recsys_stream.files.settings import FileSettings
from recsys_stream.settings import FieldSettings

TEA = {"item": "1", "title": "Tea", "price": 1234.5, "in_stock": True, "zip": "007", "colors": ["red", "blue"]}
CUP = {"item": "2", "title": "Cup", "price": 3, "in_stock": False, "zip": "120", "colors": None}


@pytest.fixture
def entries(tmp_path):
    def entries(text, **settings):
        (tmp_path / "items").write_text(text)
        chunks = read_catalog(tmp_path / "items", FieldSettings(), FileSettings(**settings), RejectLog())
        return [entry for chunk in chunks for entry in chunk.values()]

    return entries


@pytest.mark.parametrize(
    "text",
    [
        "id,name,price,in_stock,zip,colors\n1,Tea,1234.50,true,007,red|blue\n2,Cup,3,false,120,\n",
        "Our range\n\nid;name;price;in_stock;zip;colors\n1;Tea;1.234,5;YES;007;red | blue\n\n2;Cup;3;No;120;\n",
    ],
)
def test_other_columns_are_attributes_with_their_types(entries, text):
    assert entries(text) == [TEA, CUP]


def test_json_lines_state_only_their_own_keys_and_a_field_that_is_no_attribute_is_named(entries, capsys):
    text = '{"item": 1, "title": "Tea", "size": {"cm": 3}}\n{"item": 2, "price": null}\n'
    assert entries(text) == [{"item": "1", "title": "Tea"}, {"item": "2", "price": None}]
    assert "1 item with a field left out: attribute 'size' must be" in capsys.readouterr().err


def test_the_id_column_can_be_named(entries):
    assert entries("id,code\n1,a\n", catalog_item_field="code") == [{"item": "a", "id": 1}]
    with pytest.raises(InputError, match=r"there is no column 'sku'.*--catalog-item-field"):
        entries("id,code\n1,a\n", catalog_item_field="sku")


def test_a_stray_text_leaves_the_numbers_of_its_column_numbers(entries, capsys):
    found = entries("id;weight\n1;2,5\n2;#DIV/0!\n3;1.200,75\n")
    assert [entry["weight"] for entry in found] == [2.5, "#DIV/0!", 1200.75]
    assert "weight has numbers, but also text such as '#DIV/0!'" in capsys.readouterr().err


@pytest.mark.parametrize("written", ["$1,234.50", "1.234,50 €", "1234.50 USD", "EUR 1234,50", "£ 1234.5"])
def test_a_price_is_read_without_its_currency(entries, written):
    assert entries(f'id,Sale Price,note\n1,"{written}","{written}"\n') == [
        {"item": "1", "Sale Price": 1234.5, "note": written}
    ]


def test_a_row_of_sums_is_no_item(entries, capsys):
    assert [entry["item"] for entry in entries("id,name,price\ntotal,Total Recall,3\n2,,4\nTotal,,7\n")] == [
        "total",
        "2",
    ]
    assert "line 4: 'Total' with no title" in capsys.readouterr().err
