from pathlib import Path

from mslight.progress import map_files


def test_workers_read_the_files_of_the_current_folder(tmp_path, monkeypatch):
    for cohort in ("first", "second"):
        (tmp_path / cohort).mkdir()
        monkeypatch.chdir(tmp_path / cohort)
        files = [Path("a.txt"), Path("b.txt")]
        for file in files:
            file.write_text(cohort)
        assert map_files(Path.read_text, files, "Reading", jobs=2) == [cohort] * 2
