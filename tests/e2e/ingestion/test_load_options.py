"""The options of `starhouse load`."""

from datetime import date

import pandas as pd

from starhouse.ingestion import read_manifest


def test_changed_column_option_reloads_the_file_and_invalid_ones_are_rejected(dataset, starhouse):
    file = dataset.write_file("a.csv", "ra,dec,Plx,distance,RV\n1,2,3,4,3.1\n")
    load_command = ["load", file, "--dataset", "d", "--warehouse", dataset.warehouse.root]
    assert starhouse(*load_command).code == 0
    override_command = [*load_command, "--column", "parallax=distance", "--column", "radial_velocity="]
    assert starhouse(*override_command).code == 0
    assert dataset.read_columns("parallax", "Plx", "RV") == [{"parallax": 4.0, "Plx": 3, "RV": 3.1}]
    assert "Already loaded" in starhouse(*override_command).out
    assert "has no such column" in starhouse(*load_command, "--column", "parallax=nothing").err
    assert "not one of Gaia's columns" in starhouse(*load_command, "--column", "Plx=parallax").err


def test_read_options_reach_the_reader_and_the_manifest(dataset, starhouse):
    file = dataset.write_file("a.csv", "exported:today:x\nday:amount:zip\n03/04/2021:1,234:12345\n")
    options = ["--delimiter", ":", "--header-row", "2", "--decimal-mark", ",", "--date-format", "%d/%m/%Y"]
    options += ["--sheet", "1", "--column-type", "zip=string"]
    assert starhouse("load", file, "--dataset", "d", "--warehouse", dataset.warehouse.root, *options).code == 0
    assert dataset.read_columns("day", "amount", "zip") == [{"day": date(2021, 4, 3), "amount": 1.234, "zip": "12345"}]
    assert read_manifest(dataset.warehouse, "d").files[0].options == {
        "delimiter": ":",
        "header_row": 2,
        "decimal_mark": ",",
        "date_format": "%d/%m/%Y",
        "sheet": "1",
        "column_types": {"zip": "string"},
    }


def test_cp1252_file_is_rejected_with_a_remedy_and_loads_with_the_encoding_option(shared, dataset, starhouse):
    input_directory = shared / "faults/files"
    load_command = ["load", input_directory / "encoding.csv", "--dataset", "d", "--warehouse", dataset.warehouse.root]
    assert "--encoding cp1252" in starhouse(*load_command).err
    assert starhouse(*load_command, "--encoding", "cp1252").code == 0
    expected = pd.read_csv(input_directory / "sixty_stars.csv", float_precision="round_trip").assign(note="Pléiades")
    pd.testing.assert_frame_equal(dataset.read_dataframe()[list(expected)], expected, check_exact=True)


def test_on_overlap_add_keeps_both_files_and_is_not_needed_again(dataset, starhouse):
    customers = pd.DataFrame({"id": range(100), "name": [f"n{i}" for i in range(100)], "spend": range(0, 700, 7)})
    dataset.load_files(old := dataset.write_csv("old.csv", customers))
    old.unlink()
    new = dataset.write_csv("new.csv", customers[1:])
    command = ["load", new, "--dataset", "d", "--warehouse", dataset.warehouse.root]
    assert starhouse(*command).code == 1
    assert starhouse(*command, "--on-overlap", "add").code == 0
    assert dataset.read_columns("id") == [*range(1, 100), *range(100)]

    dataset.load_files(dataset.write_csv("new.csv", customers[2:]))
    assert dataset.read_columns("id") == [*range(2, 100), *range(100)]
