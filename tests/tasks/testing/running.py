from tasks.testing.findings import text_of
from tasks.testing.running import finished, start_tests
from workspaces.models import User


def results_of(space, dtp="main", actor=None):
    return {each.code: each for each in finished(start_tests(actor or User.system(), space.dtp(dtp)))}


def problems_of(results):
    return {code: text_of(each) for code, each in results.items() if each.state != "passed"}
