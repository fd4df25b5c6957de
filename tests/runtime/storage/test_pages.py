from fcd_runtime.storage.pages import LARGEST_PAGE, every


def test_a_list_goes_on_past_the_largest_page():
    keys = [f"{number:05}" for number in range(2 * LARGEST_PAGE + 1)]
    assert list(every(lambda paging: paging.of_keys(keys))) == keys
