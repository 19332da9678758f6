import gzip
import tempfile

import pytest

from tests.workspaces.files.samples import read
from workspaces.files.options import UnreadableFile
from workspaces.files.readers import opening

pytestmark = pytest.mark.usefixtures("command_messages")

TABLE = [["Zip", "City", "Amount"], ["00420", "Köln", "12.5"], ["1", "São Paulo", "3"]]
COLUMNS = {"zip": "text", "city": "text", "amount": "numeric"}
ROWS = [("00420", "Köln", "12.5"), ("1", "São Paulo", "3")]


def saved(separator=",", end="\n", table=TABLE):
    return "".join(separator.join(row) + end for row in table)


@pytest.mark.parametrize("columns", [None, COLUMNS])
@pytest.mark.parametrize(
    "content",
    [
        *(saved(separator) for separator in ",;\t|"),
        *(saved(end=end) for end in ("\r\n", "\r", "\r\r\n", ",\n")),
        *(saved().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")),
        saved().rstrip(),
        pytest.param(gzip.compress(saved().encode(), mtime=0), id="gzip"),
        "Sales, March\n\n" + saved(),
        "Sales;;\nMade by;Ana;\n;;\n" + saved(";") + ";;\n  \n",
        "sep=;\n" + saved(";"),
        saved(end=",\n").replace("Amount,", "Amount"),
        saved(table=[[f'"{cell}"' for cell in row] for row in TABLE]),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(content, columns):
    assert read(content, columns) == (COLUMNS, ROWS)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Müller", "Straße", "€ 5"]),
        ("cp1252", ["Café", "Crème brûlée", "Señor"]),
        ("cp1252", ["£12"]),
        ("cp1252", ["€ 5"]),
        ("cp1251", ["Москва", "Санкт-Петербург", "Новосибирск"]),
        ("cp1251", ["Москва", "Казань"]),
        ("koi8_r", ["Москва", "Казань"]),
        ("cp1250", ["Wrocław", "Łódź", "Białystok", "Częstochowa", "Płock"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp932", ["東京都", "大阪の会社", "ありがとう"]),
        ("gb18030", ["北京市", "上海有限公司", "中国人民"]),
    ],
)
def test_legacy_encodings(encoding, words):
    content = "id,name\n" + "".join(f"1,{word}\n" for word in words)
    assert [row[1] for row in read(content.encode(encoding))[1]] == words


@pytest.mark.parametrize(("encoding", "word"), [("cp1254", "Muğla"), ("cp1250", "Čech"), ("cp1251", "Ян")])
def test_a_code_page_that_is_unclear_is_asked_for(encoding, word):
    content = f"id,name\n1,{word}\n".encode(encoding)
    with pytest.raises(UnreadableFile, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding)[1] == [("1", word)]


def test_the_first_letter_beyond_ascii_may_come_last():
    content = "id,name\n" + "1,plain text here\n" * 70_000 + "2,Köln\n"
    assert read(content.encode("cp1252"))[1][-1] == ("2", "Köln")


def test_text_stays_as_typed_and_only_an_unquoted_empty_cell_is_null():
    content = 'a,b\n"",\n NA ,"x ""y""\r\nz"\n5" disk,\\N\n\'=1,\\.\n'
    assert read(content)[1] == [("", None), (" NA ", 'x "y"\r\nz'), ('5" disk', "\\N"), ("'=1", "\\.")]


def test_a_row_of_null_markers_is_not_blank():
    assert read('a,b\nNA,NA\n,\n"NA",1\n', null="NA")[1] == [(None, None), ("NA", "1")]


def test_cells_with_line_breaks_across_batches():
    rows = read("id,note\n" + '1,"a\nb\nc\nd\ne\nf\ng\nh"\n' * 120_000)[1]
    assert len(rows) == 120_000
    assert set(rows) == {("1", "a\nb\nc\nd\ne\nf\ng\nh")}


def test_headers_become_distinct_plain_names():
    types, _ = read(",Net Amount (€),net amount,xmin,Größe\n1,2,3,4,5\n")
    assert list(types) == ["column_1", "net_amount_euro", "net_amount", "xmin_2", "größe"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("zip,city,amount\n\n1,a,1\n \n2,b,x\n", "row 5, column amount: 'x' is not a number"),
        ('zip,city,amount\n1,"a\nb",1\n2,b,x\n', r"row 3 \(line 4\), column amount"),
        ("zip,city,amount\n1,a,1\n2,b,1,5\n", "row 3: it has 4 cells where the table has 3"),
        ("zip,city,amount\n1,a,1\n2,b", "row 3: it has 2 cells"),
        ('amount,city\n1,a\n2,"b\n3,c\n', "row 3: the quote that opens"),
        ('amount,city\n1,"a\n2,"b\n3,c\n', "row 2: the quote that opens"),
        ("zip,city,\n1,a,\n2,b,x\n", "row 3, column number 3: 'x' is in a column that has no name"),
        ("zip,cty\n1,a\n", "Did you mean city"),
        ("zip,ZIP\n1,2\n", "has the column ZIP twice"),
        ("zip,city\n" + "1,a long enough name\n" * 20 + "1,a\0b\n", "row 22, column city: .* NUL"),
        ("\n\n", "is empty"),
        (b"", "is empty"),
        (b"\x7fELF\x02\x01\x01\x00,a\n", "is not a CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old or password-protected"),
    ],
    ids=range(14),
)
def test_errors_name_their_position(content, message):
    with pytest.raises(UnreadableFile, match=message):
        read(content, COLUMNS)


@pytest.mark.parametrize(
    ("content", "flag", "options", "names"),
    [
        ("a;b,c\n1;2,3\n", "--separator", {"separator": ";"}, ["a", "b_c"]),
        ("1,2.5\n3,4.5\n", "--header-row", {"header_row": 1}, ["1", "2_5"]),
        ("Sales,March\n\nid,n\n1,2\n", "--header-row", {"header_row": 3}, ["id", "n"]),
    ],
)
def test_an_unclear_layout_names_the_option_that_resolves_it(content, flag, options, names):
    with pytest.raises(UnreadableFile, match=flag):
        read(content)
    assert list(read(content, **options)[0]) == names


def test_a_wrong_encoding_names_the_line():
    with pytest.raises(UnreadableFile, match=r"line 2: the byte 0xf6 .* --encoding"):
        read(saved().encode("cp1252"), encoding="utf-8")


def test_a_gzip_file_is_refused_when_damaged_or_too_large_and_leaves_no_copy(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    packed = gzip.compress(saved().encode())
    assert read(packed)[1] == ROWS
    assert not list(tmp_path.iterdir())
    with pytest.raises(UnreadableFile, match="damaged or incomplete"):
        read(packed[:-9])
    with pytest.raises(UnreadableFile, match="twice"):
        read(gzip.compress(packed))
    monkeypatch.setattr(opening, "MAX_STORED_BYTES", 20)
    with pytest.raises(UnreadableFile, match="unpacks to over"):
        read(packed)
