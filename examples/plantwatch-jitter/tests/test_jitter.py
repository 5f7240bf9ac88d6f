from plantwatch import check_detector


def test_it_keeps_the_contract():
    check_detector("jitter")
