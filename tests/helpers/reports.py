"""What a user can learn of the reports from the command line."""

import json
import re

from builders import cli


def formats_of(command):
    return re.search(r"--format \[(\S+)\]", cli(command, "--help").stdout)[1].split("|")


def scan_page_data(*arguments):
    """The data that a scan's page holds for its script."""
    page = cli("scan", "--format", "html", *arguments).stdout
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
