def test_a_load_takes_the_reading_options_and_guards_against_an_empty_file(api, space):
    loads = f"{space.home}/loads?dataset=orders"
    api.post(f"{loads}&no_header=true&skip_last=1&ignore_column=column_1&ignore_column=column_4", b"x,1,a,y\nEnd\n")
    assert "has no rows" in api.refused(400, "POST", loads, b"id,note\n")["error"]
    assert api.get(f"{space.orders}/rows")["rows"] == [["1", "a"]]
    api.post(f"{loads}&allow_data_loss=true", b"id,note\n")
    assert api.get(f"{space.orders}/rows")["rows"] == []
