import pytest


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def workbook(tmp_path):
    """Write worksheets, each given as lines of cells with commas between."""
    import openpyxl

    def write(sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, text in sheets.items():
            sheet = book.create_sheet(title)
            for line in text.splitlines():
                sheet.append([cell or None for cell in line.split(",")])
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write
