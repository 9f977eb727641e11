"""List the words that many ordinary texts use, for `memstore.detect.is_common_word`.

python -m training.common_words ../shared/training/ordinary.jsonl
"""

import json
import re
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

from memstore.values.normalise import fold

OUTPUT = Path(__file__).parents[1] / "memstore" / "detect" / "data" / "common_words.txt"
# Both, so that neither one project's jargon nor a chance word of two stories gets in.
FEWEST_DOCUMENTS = 8
FEWEST_SOURCES = 3
# Servers that take their own name as a first password, and that the corpus seldom mentions.
PRODUCTS = """
    airflow cassandra clickhouse elastic grafana guest jenkins kafka keycloak mariadb minio mongo mongodb
    mysql oracle postgres postgresql rabbitmq raspberry redis tomcat ubuntu vagrant wordpress
"""


def main(corpus: str) -> None:
    documents: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    with Path(corpus).open(encoding="utf-8") as rows:
        for row in map(json.loads, rows):
            for word in re.findall(r"\b[a-z]{3,16}\b", fold(row["text"])):
                documents[word].add((row["source"], row["group"]))
    common = {
        word
        for word, seen in documents.items()
        if len(seen) >= FEWEST_DOCUMENTS and len({source for source, _ in seen}) >= FEWEST_SOURCES
    }
    OUTPUT.write_text(textwrap.fill(" ".join(sorted(common.union(PRODUCTS.split()))), 110) + "\n", "ascii")


if __name__ == "__main__":
    main(sys.argv[1])
