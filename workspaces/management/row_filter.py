"""The options of the commands that filter rows as the grid does."""

from argparse import ArgumentParser

from workspaces.datasets.browsing import FILTER_TESTS


def add_row_filter(parser: ArgumentParser) -> None:
    parser.add_argument("--column", default="", help="the column that the filter tests (default: any)")
    parser.add_argument("--test", default="", choices=FILTER_TESTS, help="the filter's comparison")
    parser.add_argument("--value", default="", help="what the filter compares with")
